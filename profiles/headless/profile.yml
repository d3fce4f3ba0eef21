bundles: [base, headless]
