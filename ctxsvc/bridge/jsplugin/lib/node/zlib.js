// node:zlib, for whole buffers. A stream gives its output once its input has ended.
const { bytesOf } = require('text')

const operations = {
  gzip: ['compress', 'gzip'], deflate: ['compress', 'zlib'], deflateRaw: ['compress', 'raw'],
  gunzip: ['decompress', 'gzip'], inflate: ['decompress', 'zlib'], inflateRaw: ['decompress', 'raw'],
}
for (const [name, [direction, kind]] of Object.entries(operations)) {
  exports[`${name}Sync`] = data => Buffer.from(native[direction](kind, bytesOf(data)))
  exports[name] = require('node/util').callbackify(async data => exports[`${name}Sync`](data))
  exports[`create${name[0].toUpperCase()}${name.slice(1)}`] = () => {
    const pieces = []
    return new (require('node/stream').Transform)({
      transform: (piece, _, done) => done(void pieces.push(piece)),
      flush: done => exports[name](Buffer.concat(pieces), done),
    })
  }
}
