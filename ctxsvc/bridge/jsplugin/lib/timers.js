// Timers, on one open call of the host's sleep.
const host = require('host')

const waiting = [] // soonest first
const byId = new Map()
let serial = 0
let skipped = 0 // How far the clock has been put forward while the plugin described itself.
let alarm // the open sleep

const now = () => Date.now() + skipped

class Timeout {
  id = ++serial
  referenced = true
  call = native.serving()

  constructor(callback, delay, args, repeats) {
    if (typeof callback !== 'function') throw new TypeError('a timer needs a function')
    Object.assign(this, { callback, args, repeats, delay: delay >= 1 && delay < 2 ** 31 ? Math.trunc(delay) : 0 })
    this.refresh()
  }

  refresh() {
    this.close()
    this.due = now() + this.delay
    waiting.splice(waiting.findLastIndex(other => other.due <= this.due) + 1, 0, this)
    byId.set(this.id, this)
    arm()
    return this
  }

  close() {
    if (byId.delete(this.id)) waiting.splice(waiting.indexOf(this), 1)
    return this
  }

  ref() { return Object.assign(this, { referenced: true }) }
  unref() { return Object.assign(this, { referenced: false }) }
  hasRef() { return this.referenced }
  [Symbol.toPrimitive]() { return this.id }
}

function fire(timer) {
  if (timer.repeats) timer.refresh()
  else timer.close()
  host.within(timer.call, () => host.guarded(() => timer.callback(...timer.args)))
}

// arm asks to be woken for the first timer. Each has a wake of its own, so that promises settle between two.
function arm() {
  const first = waiting[0]
  if (!first || !host.isConnected() || alarm?.due <= first.due) return
  if (alarm) host.cancel(alarm.id)
  const set = { due: first.due }
  const ring = () => {
    if (alarm !== set) return
    alarm = undefined
    if (waiting[0]?.due <= set.due) fire(waiting[0])
    arm()
  }
  set.id = host.begin('sleep', Math.max(0, first.due - now()), { detached: true, resolve: ring, reject: ring })
  alarm = set
}

// skip fires the first timer at once, unless the clock would then be ahead by more than the limit.
function skip(limitMs) {
  const timer = waiting.find(timer => limitMs === Infinity || !timer.repeats)
  const ahead = timer && Math.max(1, timer.due - now())
  if (!timer || skipped + ahead > limitMs) return false
  skipped += ahead
  fire(timer)
  return true
}

const clear = timer => void byId.get(Number(timer))?.close()

module.exports = {
  arm, skip,
  pending: () => waiting.some(timer => timer.referenced),
  globals: {
    setTimeout: (callback, delay, ...args) => new Timeout(callback, delay, args, false),
    setInterval: (callback, delay, ...args) => new Timeout(callback, Math.max(1, delay || 0), args, true),
    setImmediate: (callback, ...args) => new Timeout(callback, 0, args, false),
    clearTimeout: clear, clearInterval: clear, clearImmediate: clear,
  },
}
