// node:path, which is the path-browserify package.
const library = require('vendored/path')

module.exports = Object.assign(library, { toNamespacedPath: path => path })
