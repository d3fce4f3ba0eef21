bundles: [base, chat]
