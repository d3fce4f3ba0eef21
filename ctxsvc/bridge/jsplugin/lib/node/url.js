// node:url and node:querystring, on the whatwg-url package.
const { URL, URLSearchParams } = require('vendored/url')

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

module.exports = { URL, URLSearchParams, domainToASCII: native.domainToASCII, fileURLToPath, pathToFileURL, querystring }
