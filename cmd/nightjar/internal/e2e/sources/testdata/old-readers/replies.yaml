rules:
  - replies: [{text: Done.}]
