bundles: [base, web]
