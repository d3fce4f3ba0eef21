bundles: [base, serve]
