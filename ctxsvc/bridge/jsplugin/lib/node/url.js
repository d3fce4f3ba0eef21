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

// parse, format and resolve are the old interface, which many libraries for HTTP still use.
function parse(text, withQuery) {
  const isWhole = URL.canParse(text)
  const url = new URL(text, 'http://host')
  const whole = value => (isWhole && value) || null
  const { pathname, search, hash, username, password } = url
  return {
    protocol: whole(url.protocol), host: whole(url.host), hostname: whole(url.hostname), port: whole(url.port),
    auth: whole(username && decodeURIComponent(password ? `${username}:${password}` : username)),
    pathname, path: pathname + search, search: search || null, hash: hash || null, href: whole(url.href) ?? text,
    query: withQuery ? querystring.parse(search) : search.slice(1) || null,
  }
}

function format(url) {
  if (typeof url === 'string' || url instanceof URL) return String(url)
  const host = url.host ?? [url.hostname, url.port].filter(Boolean).join(':')
  const query = typeof url.query === 'string' ? url.query : querystring.stringify(url.query ?? {})
  const origin = host && `${url.protocol?.replace(/:?$/, ':') ?? ''}//${url.auth ? `${url.auth}@` : ''}${host}`
  return `${origin}${url.pathname ?? ''}${url.search ?? (query && `?${query}`)}${url.hash ?? ''}`
}

const resolve = (from, to) => new URL(to, from).href

module.exports = {
  URL, URLSearchParams, domainToASCII: native.domainToASCII, fileURLToPath, pathToFileURL, querystring, parse, format, resolve,
}
