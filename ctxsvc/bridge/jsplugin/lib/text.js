// Text to bytes and back.

// bytesOf gives a view of binary data, or the encoding of a string.
function bytesOf(data, encoding = 'utf8') {
  if (typeof data === 'string') {
    return /^(utf8|base64|base64url|hex)$/.test(encoding) ? new Uint8Array(native.encode(data, encoding)) : bytesOf(Buffer.from(data, encoding))
  }
  if (data instanceof ArrayBuffer) return new Uint8Array(data)
  if (ArrayBuffer.isView(data)) return new Uint8Array(data.buffer, data.byteOffset, data.byteLength)
  throw Object.assign(new TypeError('the data must be a string, a Buffer or a typed array'), { code: 'ERR_INVALID_ARG_TYPE' })
}

function concat(chunks) {
  const all = new Uint8Array(chunks.reduce((size, chunk) => size + chunk.length, 0))
  chunks.reduce((at, chunk) => (all.set(chunk, at), at + chunk.length), 0)
  return all
}

class TextEncoder {
  encoding = 'utf-8'

  encode(text = '') {
    return bytesOf(String(text))
  }

  encodeInto(text, into) {
    const fitting = this.encode(text).subarray(0, into.length)
    const bytes = fitting.subarray(0, fitting.length - unfinished(fitting))
    into.set(bytes)
    return { read: native.decode(bytes, 'utf8').length, written: bytes.length }
  }
}

// unfinished counts the bytes at the end that begin a character of UTF-8 and do not complete it.
function unfinished(bytes) {
  for (let back = 1; back <= Math.min(3, bytes.length); back++) {
    const byte = bytes[bytes.length - back]
    if (byte < 0x80) break
    if (byte >= 0xc0) return back < (byte >= 0xf0 ? 4 : byte >= 0xe0 ? 3 : 2) ? back : 0
  }
  return 0
}

class TextDecoder {
  #held = new Uint8Array()
  #begun = false

  constructor(label = 'utf-8', { fatal = false, ignoreBOM = false } = {}) {
    Object.assign(this, { encoding: native.charset(label), fatal, ignoreBOM })
    if (!this.encoding) throw new RangeError(`The "${label}" encoding is not supported`)
  }

  decode(data = new Uint8Array(), { stream = false } = {}) {
    const all = this.#held.length > 0 ? concat([this.#held, bytesOf(data)]) : bytesOf(data)
    // Only UTF-8 can be cut safely, so a stream in another encoding comes out at its end.
    const end = !stream ? all.length : this.encoding === 'utf-8' ? all.length - unfinished(all) : 0
    const bytes = all.subarray(0, end)
    this.#held = all.slice(end)
    const text = native.decode(bytes, this.encoding)
    if (this.fatal && (this.encoding === 'utf-8' ? !native.isUTF8(bytes) : text.includes('\ufffd'))) {
      throw new TypeError(`The encoded data was not valid for encoding ${this.encoding}`)
    }
    const marked = !this.#begun && !this.ignoreBOM && text.startsWith('\ufeff')
    this.#begun = stream && (this.#begun || text !== '')
    return marked ? text.slice(1) : text
  }
}

class TextDecoderStream {
  constructor(label, options) {
    const decoder = new TextDecoder(label, options)
    const pass = (text, out) => text && out.enqueue(text)
    return new TransformStream({
      transform: (bytes, out) => pass(decoder.decode(bytes, { stream: true }), out),
      flush: out => pass(decoder.decode(), out),
    })
  }
}

// PairJoiner passes on a text that comes in pieces, and holds back the first half of a surrogate pair for its second.
class PairJoiner {
  #held = ''

  take(piece) {
    const text = this.#held + piece
    const end = /[\ud800-\udbff]/.test(text.slice(-1)) ? text.length - 1 : text.length
    this.#held = text.slice(end)
    return text.slice(0, end)
  }

  rest() {
    return this.#held
  }
}

class TextEncoderStream {
  constructor() {
    const joiner = new PairJoiner()
    const pass = (text, out) => text && out.enqueue(bytesOf(text))
    return new TransformStream({
      transform: (text, out) => pass(joiner.take(String(text)), out),
      flush: out => pass(joiner.rest(), out),
    })
  }
}

function btoa(text) {
  if (/[^\0-\xff]/.test(text)) throw new DOMException('Invalid character', 'InvalidCharacterError')
  return native.decode(Uint8Array.from(String(text), letter => letter.charCodeAt(0)), 'base64')
}

function atob(text) {
  const digits = String(text).replace(/\s/g, '').replace(/==?$/, '')
  if (/[^A-Za-z0-9+/]/.test(digits) || digits.length % 4 === 1) throw new DOMException('Invalid character', 'InvalidCharacterError')
  return native.decode(bytesOf(digits, 'base64'), 'binary')
}

module.exports = { bytesOf, concat, atob, btoa, PairJoiner, TextDecoder, TextDecoderStream, TextEncoder, TextEncoderStream }
