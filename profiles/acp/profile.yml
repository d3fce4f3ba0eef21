bundles: [base, acp]
