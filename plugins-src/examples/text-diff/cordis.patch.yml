- insert:
    - id: text-diff
      name: text-diff
