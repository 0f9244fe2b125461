"""Tables and figures for a paper."""

import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from support import store

import rl
from rl.reporting import latex


def test_latex_takes_any_name():
    text = latex.table(pd.DataFrame({"a": ["[λ] \\x Δ≥é"], "b": ["-1"]}))
    assert r"{[}$\lambda$] \textbackslash{}x $\Delta$$\geq$é & $-$1 \\" in text


def test_both_ends_of_an_interval_get_a_minus():
    assert latex.text("-2 [-3, -1]") == "$-$2 {[}$-$3, $-$1]"


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
@pytest.mark.filterwarnings("ignore::rl.StoreWarning")
def test_a_two_column_paper_compiles_with_no_overfull_box():
    for env in "one", "two", "a third with a long name":
        for shift, arm in enumerate(["Δ ≥ 1 & 50%", "中文 ñ_x", "[a] #1"]):
            store(arm, [[0, -1234.5 * shift + seed] for seed in range(6)], env)
    rl.report()
    body = r"\input{reports/s/tables/main.tex}\par\includegraphics{reports/s/figures/main_column}"
    head = r"\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}\textwidth=6.875in"
    Path("paper.tex").write_text(head + rf"\parindent=0pt\begin{{document}}{body}\end{{document}}")
    done = subprocess.run(["pdflatex", "-halt-on-error", "paper"], capture_output=True)
    assert done.returncode == 0 and b"Overfull" not in done.stdout, done.stdout
