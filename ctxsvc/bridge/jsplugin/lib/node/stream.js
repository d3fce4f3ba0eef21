// node:stream, which is the readable-stream package.
const library = require('vendored/stream')

library.Readable.fromWeb = stream => library.Readable.from(stream, { objectMode: false })
library.Readable.toWeb = stream => ReadableStream.from(stream)

module.exports = library
