// Works out what a resumed script has awaited on the way to each call. That comes to one
// number, the journal position of the newest such result: a stored result that is older
// describes a workspace which has changed since.
//
// The promise of a call stands for that call alone, and that of parallel() or pipeline()
// for its items. Any other promise may hide a join, so it stands for all that its branch
// has seen. A branch is the script itself, or one item of parallel() or pipeline().
(host, resumed) => {
  if (!resumed) return { newest: () => 0, isCall() {}, received() {}, newGroup: () => ({ branch: work => work() }) }

  const { max } = Math
  // A branch has the newest position that its own code has seen, and that which it or
  // the branches inside it have.
  const newBranch = parent => ({ parent, own: 0, inside: 0 })
  const root = newBranch()

  function note(branch, position) {
    branch.own = max(branch.own, position)
    for (let b = branch; b && b.inside < position; b = b.parent) b.inside = position
  }

  function seenBy(branch) {
    let position = branch.inside
    for (let b = branch.parent; b; b = b.parent) position = max(position, b.own)
    return position
  }

  // The code that is running. It has no branch while one promise adopts another.
  const nowhere = { branch: undefined, newest: 0 }
  const start = { branch: root, newest: 0 }
  let here = start
  const somewhere = () => here.branch ? here : { branch: root, newest: root.inside }

  // Nothing tells which code settled a promise. So all the code that the host's last
  // answer has set off counts, and this is its newest position.
  let sinceWoken = 0
  const calls = new WeakMap() // promise to { position }
  const others = new WeakMap() // promise to position, for the branches that share it

  // Both await and then read a promise's constructor just before they wait for it.
  // Nothing else tells which promise that is.
  let awaited
  const NativePromise = Promise
  Object.defineProperty(Promise.prototype, 'constructor', {
    get() {
      awaited = this
      return NativePromise
    },
  })

  // A promise that is settled by hand stands for what the code that settled it has seen.
  globalThis.Promise = new Proxy(NativePromise, {
    construct(_, [executor], kind) {
      let promise
      const noting = settle => value => {
        const { branch, newest } = somewhere()
        if (promise) others.set(promise, max(others.get(promise) ?? 0, sinceWoken, newest, seenBy(branch)))
        settle(value)
      }
      const run = typeof executor === 'function' ? (resolve, reject) => executor(noting(resolve), noting(reject)) : executor
      return promise = Reflect.construct(NativePromise, [run], kind)
    },
    // Promise.resolve and the like go on making native promises, and keep that of a call as it is.
    get(_, name, from) {
      const member = NativePromise[name]
      return from === globalThis.Promise && typeof member === 'function' ? member.bind(NativePromise) : member
    },
  })

  function positionOf(promise, branch) {
    if (calls.has(promise)) return calls.get(promise).position
    if (promise && !others.has(promise)) others.set(promise, sinceWoken)
    return max(sinceWoken, others.get(promise) ?? 0, branch ? seenBy(branch) : 0)
  }

  host.trackAwaits({
    woke() {
      sinceWoken = 0
    },
    suspend() {
      const wait = { from: here, promise: awaited }
      awaited = undefined
      return wait
    },
    resume({ from: { branch, newest }, promise }) {
      here = { branch, newest: max(newest, positionOf(promise, branch)) }
      sinceWoken = max(sinceWoken, here.newest)
      if (branch) note(branch, here.newest)
    },
    exit() {
      here = nowhere
      awaited = undefined
    },
  })

  return {
    newest: () => somewhere().newest,

    // outcome.position must be set before the promise settles.
    isCall(promise, outcome) {
      calls.set(promise, outcome)
    },

    received(position) {
      sinceWoken = max(sinceWoken, position)
      note(somewhere().branch, position)
    },

    // Returns the outcome of a fan-out that begins here. It runs each item as a branch.
    newGroup() {
      // The script's first stretch has no exit. Without this one, the promises that its
      // branches adopt would count as the script's own.
      if (here === start) Promise.resolve().then(() => {})
      const { branch, newest } = somewhere()
      const group = newBranch(branch)
      return {
        get position() {
          return max(newest, group.inside)
        },
        branch(work) {
          const outer = here
          here = { branch: newBranch(group), newest }
          work()
          here = outer
        },
      }
    },
  }
}
