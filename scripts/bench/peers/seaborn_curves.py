"""One figure of per-episode curves with seaborn's default intervals. Prints the seconds."""

import sys
import time

import pandas as pd
import seaborn as sns

episodes = pd.read_csv(sys.argv[1])
started = time.perf_counter()
sns.lineplot(episodes, x="episode", y="return", hue="agent").figure.savefig("curves.png")
print(time.perf_counter() - started)
