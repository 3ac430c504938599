rules:
  - replies: [{calls: [{name: submit_result, args: {email: ann@example.com}}]}]
