// node:buffer. It is the buffer package, whose encodings are replaced with native ones.
const library = require('vendored/buffer')
const text = require('text')

const { Buffer } = library
const { from, byteLength, isEncoding } = Buffer
const { toString, write } = Buffer.prototype

const nativeName = (encoding = 'utf8') => /^(utf8|hex|base64|base64url)$/.exec(String(encoding ?? 'utf8').toLowerCase().replace('-', ''))?.[0]

Buffer.from = (value, encoding, length) => {
  const name = typeof value === 'string' && nativeName(typeof encoding === 'string' ? encoding : undefined)
  return name ? from(native.encode(value, name)) : from(value, encoding, length)
}
Buffer.byteLength = (value, encoding) =>
  typeof value === 'string' && nativeName(encoding) ? native.encode(value, nativeName(encoding)).byteLength : byteLength(value, encoding)
Buffer.isEncoding = encoding => encoding === 'base64url' || isEncoding(encoding)

Buffer.prototype.toString = function (encoding, start, end) {
  const name = /^(latin1|binary)$/.test(encoding) ? 'binary' : nativeName(encoding)
  if (!name) return toString.call(this, encoding, start, end)
  return native.decode(text.bytesOf(this).subarray(Math.max(0, start ?? 0), Math.max(0, end ?? this.length)), name)
}
Buffer.prototype.write = function (...args) {
  return write.apply(this, args.map((arg, i) => (i > 0 && arg === 'base64url' ? 'base64' : arg)))
}

class StringDecoder {
  constructor(encoding = 'utf8') {
    const decoder = new TextDecoder(encoding.replace('utf16', 'utf-16'), { ignoreBOM: true })
    this.write = bytes => (typeof bytes === 'string' ? bytes : decoder.decode(bytes, { stream: true }))
    this.end = bytes => decoder.decode(bytes)
  }
}

module.exports = {
  Buffer, atob: text.atob, btoa: text.btoa,
  kMaxLength: library.kMaxLength, constants: { MAX_LENGTH: library.kMaxLength, MAX_STRING_LENGTH: 2 ** 29 - 24 },
  isUtf8: data => native.isUTF8(text.bytesOf(data)),
  get Blob() { return Blob },
  get File() { return File },
  stringDecoder: { StringDecoder },
}
