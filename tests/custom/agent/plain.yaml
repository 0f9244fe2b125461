_target_: plain.Plain
tag: mine/steps
nan: false
