// node:crypto: hashes, HMAC and randomness.
const { bytesOf, concat } = require('text')
const { crypto } = require('webcrypto')

const output = (digest, encoding) =>
  /^(hex|base64|base64url)$/.test(encoding) ? native.decode(bytesOf(digest), encoding)
  : encoding && encoding !== 'buffer' ? Buffer.from(digest).toString(encoding) : Buffer.from(digest)

class Hash {
  #chunks
  #sum

  constructor(sum, chunks = []) {
    sum(new Uint8Array()) // It throws if there is no such algorithm.
    this.#sum = sum
    this.#chunks = chunks
  }

  update(data, encoding) {
    this.#chunks.push(bytesOf(data, encoding).slice())
    return this
  }

  digest(encoding) { return output(this.#sum(concat(this.#chunks)), encoding) }
  copy() { return new Hash(this.#sum, [...this.#chunks]) }
}

const createHash = algorithm => new Hash(data => native.digest(algorithm, data))

// later gives the result to a callback, if there is one.
const later = (result, callback) => (callback ? void queueMicrotask(() => callback(null, result)) : result)

function randomInt(...args) {
  const callback = typeof args.at(-1) === 'function' ? args.pop() : undefined
  const [min, max] = args.length > 1 ? args : [0, args[0]]
  const range = max - min
  if (!Number.isSafeInteger(min) || !Number.isSafeInteger(max) || range <= 0 || range > 2 ** 48) {
    throw new RangeError('randomInt needs whole numbers, with max above min by at most 2**48')
  }
  for (;;) { // Values past the last whole multiple would favour the low results.
    const value = crypto.getRandomValues(new Uint8Array(6)).reduce((sum, byte) => sum * 256 + byte)
    if (value < 2 ** 48 - (2 ** 48 % range)) return later(min + (value % range), callback)
  }
}

module.exports = {
  createHash, randomInt,
  createHmac: (algorithm, key) => new Hash(data => native.hmac(algorithm, data, bytesOf(key))),
  hash: (algorithm, data, encoding = 'hex') => createHash(algorithm).update(data).digest(encoding),
  getHashes: () => ['md5', 'sha1', 'sha224', 'sha256', 'sha3-256', 'sha3-512', 'sha384', 'sha512', 'sha512-256'],
  randomBytes: (size, callback) => later(crypto.getRandomValues(Buffer.alloc(size)), callback),
  randomFillSync(data, offset = 0, size = data.byteLength - offset) {
    native.randomize(bytesOf(data).subarray(offset, offset + size))
    return data
  },
  timingSafeEqual(a, b) {
    if (a.byteLength !== b.byteLength) throw new RangeError('Input buffers must have the same byte length')
    return native.equal(bytesOf(a), bytesOf(b))
  },
  randomUUID: crypto.randomUUID, getRandomValues: crypto.getRandomValues, subtle: crypto.subtle, webcrypto: crypto,
}
