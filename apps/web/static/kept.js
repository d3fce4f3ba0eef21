// What the browser keeps for the page: across reloads, and for every tab of this address.

/** What the browser had no room for. It lasts as long as the page. @type {Map<string, string>} */
const overflow = new Map()

/** @template T @param {string} key @param {T} absent @returns {T} */
export function kept(key, absent) {
  const json = overflow.get(key) ?? localStorage.getItem(key)
  return json ? JSON.parse(json) : absent
}

/** An empty text, list or record takes no room. @param {string} key @param {string | object} value */
export function keep(key, value) {
  const json = JSON.stringify(value)
  overflow.delete(key)
  if (['""', '[]', '{}'].includes(json)) return localStorage.removeItem(key)
  try {
    localStorage.setItem(key, json)
  } catch {
    overflow.set(key, json)
    localStorage.removeItem(key) // An older value must not come back.
  }
}

addEventListener('beforeunload', event => {
  if (overflow.size) event.preventDefault()
})
