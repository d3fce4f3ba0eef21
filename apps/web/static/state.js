// What the page knows, and when it is drawn again.

export const state = {
  /** @type {'connecting' | 'open' | 'lost' | 'signed-out'} */
  connection: 'connecting',
  /** @type {Overview | undefined} */
  overview: undefined,
  /** @type {PluginRow[]} */
  plugins: [],
  /** @type {Session | undefined} */
  session: undefined,
  /** @type {Slots | undefined} */
  slots: undefined,
  /** @type {{text: string, failed: boolean}[]} */
  toasts: [],
  /** @type {{title: string, body: () => Child} | undefined} */
  dialog: undefined,
  /** Whether the sidebar is out, at phone width. */
  menu: false,
}

/** Raises 'draw' when the state has changed, and 'route' when the address has. */
export const changes = new EventTarget()
let due = false

export function redraw() {
  if (due) return
  due = true
  queueMicrotask(() => {
    due = false
    changes.dispatchEvent(new Event('draw'))
  })
}

/** @param {Partial<typeof state>} change */
export function set(change) {
  Object.assign(state, change)
  redraw()
}

/** Returns what takes the toast away early. @param {string} text */
export function toast(text, failed = false) {
  const note = { text, failed }
  set({ toasts: [...state.toasts.filter(other => other.text !== text).slice(-2), note] })
  const dismiss = () => set({ toasts: state.toasts.filter(other => other !== note) })
  setTimeout(dismiss, failed ? 12000 : 4000)
  return dismiss
}

export function route() {
  const [, page = '', id = '', tab = ''] = location.pathname.split('/').map(decodeURIComponent)
  return { page, id, tab, session: page === 's' ? id : '' }
}

/** @param {string} id */
export const sessionPath = id => `/s/${encodeURIComponent(id)}`

export const address = () => location.pathname + location.hash

/** @param {string} path */
export function go(path) {
  if (path !== address()) history.pushState(null, '', path)
  changes.dispatchEvent(new Event('route'))
}
