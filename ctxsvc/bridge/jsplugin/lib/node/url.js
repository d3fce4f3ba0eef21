// node:url and node:querystring, on the classes of goja_nodejs.
const library = require('goja_nodejs/url')
const { URL, URLSearchParams } = library

URL.parse = (...args) => {
  try {
    return new URL(...args)
  } catch {
    return null
  }
}
URL.canParse = (...args) => URL.parse(...args) !== null

function fileURLToPath(url) {
  const { protocol, pathname } = new URL(String(url))
  if (protocol !== 'file:') throw new TypeError('The URL must be of scheme file')
  return decodeURIComponent(pathname)
}

const pathToFileURL = path => new URL(`file://${require('node/path').resolve(path).split('/').map(encodeURIComponent).join('/')}`)

const querystring = {
  escape: encodeURIComponent,
  unescape: decodeURIComponent,
  stringify: (object = {}) => Object.entries(object)
    .flatMap(([name, values]) => [values].flat().map(value => `${encodeURIComponent(name)}=${encodeURIComponent(value ?? '')}`))
    .join('&'),
  parse(query) {
    const object = Object.create(null)
    for (const [name, value] of new URLSearchParams(query)) object[name] = name in object ? [object[name], value].flat() : value
    return object
  },
}

module.exports = { ...library, fileURLToPath, pathToFileURL, querystring }
