bundles: [base, sdk]
