// The global crypto: randomness, digests and HMAC.
const { missing } = require('errors')
const { bytesOf } = require('text')

const nameOf = algorithm => algorithm?.name ?? algorithm
const secrets = new WeakMap()

const subtle = {
  digest: async (algorithm, data) => native.digest(nameOf(algorithm), bytesOf(data)),
  async importKey(format, data, algorithm, extractable, usages) {
    if (format !== 'raw' || nameOf(algorithm) !== 'HMAC') throw missing(`${format} keys of ${nameOf(algorithm)} in crypto.subtle`)
    const key = { type: 'secret', algorithm: { name: 'HMAC', hash: { name: nameOf(algorithm.hash) } }, extractable, usages }
    secrets.set(key, bytesOf(data).slice())
    return key
  },
  sign: async (_, key, data) => native.hmac(key.algorithm.hash.name, bytesOf(data), secrets.get(key)),
  verify: async (_, key, signature, data) => native.equal(bytesOf(signature), bytesOf(await subtle.sign(_, key, data))),
}

exports.crypto = {
  subtle,
  randomUUID: () => native.uuid(),
  getRandomValues: array => (native.randomize(bytesOf(array)), array),
}
