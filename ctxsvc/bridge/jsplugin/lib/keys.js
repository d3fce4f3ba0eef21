// Keys that a plugin uses and never sees. It is given a stand-in, and fetch has the host send the key in its place.
const host = require('host')

const MARK = 'dsh-key-stand-in-'
const HEADERS = ['authorization', 'x-api-key', 'api-key', 'x-goog-api-key']
const SCHEMES = ['Bearer', 'Bot', 'Key', 'Token', 'token']

// standInFor assumes the grant while the plugin describes itself, since a manifest must not depend on grants.
function standInFor(name) {
  if (!host.isConnected()) host.trial.touched = true
  else if (!native.keys().includes(name)) {
    host.hint(`it looked for the key ${name}: to have dsh add that to its requests to a HOST, give its row grants: ["key:${name}@HOST"]`)
    return undefined
  }
  return MARK + name
}

function lookUp(name) {
  const value = standInFor(name)
  return value && { value }
}

// takeFrom removes a stand-in from a request's headers, and returns the key for the host to add.
function takeFrom(url, headers, body) {
  const pattern = header => new RegExp(`^${header === 'authorization' ? `(?<scheme>${SCHEMES.join('|')}) ` : ''}${MARK}(?<name>\\w+)$`)
  const standIn = header => pattern(header).exec(headers.get(header))?.groups
  const header = HEADERS.find(header => headers.has(header) && standIn(header))
  const key = header && { ...standIn(header), header }
  if (key) headers.delete(header)
  const mayHaveOne = native.keys().length > 0
  if (mayHaveOne && [url, ...headers.values(), native.decode(body, 'binary')].some(text => text.includes(MARK))) {
    throw new TypeError(`dsh sends a key only in one of the headers ${HEADERS.join(', ')}: put this one in the plugin's config`)
  }
  return key
}

module.exports = { lookUp, standInFor, takeFrom }
