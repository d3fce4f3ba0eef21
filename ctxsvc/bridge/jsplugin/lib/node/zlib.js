// node:zlib, for whole buffers.
const { bytesOf } = require('text')

const operations = {
  gzip: ['compress', 'gzip'], deflate: ['compress', 'zlib'], deflateRaw: ['compress', 'raw'],
  gunzip: ['decompress', 'gzip'], inflate: ['decompress', 'zlib'], inflateRaw: ['decompress', 'raw'],
}
for (const [name, [direction, kind]] of Object.entries(operations)) {
  exports[`${name}Sync`] = data => Buffer.from(native[direction](kind, bytesOf(data)))
  exports[name] = require('node/util').callbackify(async data => exports[`${name}Sync`](data))
}
