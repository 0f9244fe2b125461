start: class1
states:
  browsing:
    browse: {reward: -1, next: browsing}
    quit: {reward: 0, next: class1}
  class1:
    browse: {reward: -1, next: browsing}
    study: {reward: -2, next: class2}
  class2:
    sleep: {reward: 0, next: end}
    study: {reward: -2, next: class3}
  class3:
    study: {reward: 10, next: end}
    pub: {reward: 1, next: {class1: 0.2, class2: 0.4, class3: 0.4}}
  end: {}
