bundles: [main]
