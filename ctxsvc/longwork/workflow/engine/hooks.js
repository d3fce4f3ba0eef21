// The hooks of a workflow script.
(host, replay, awaits, { maxItemsPerCall, maxDepth, maxUnanswered, loop }) => {
  let fatal // the errors that these hooks raised, which a script cannot forge

  // The error is made by the caller, before any await, so that it has the script's line.
  function raise(error, code, message) {
    (fatal ??= new WeakSet()).add(error)
    throw Object.assign(error, { name: 'WorkflowError', code, message, fatal: true })
  }

  function need(condition, message) {
    if (!condition) raise(new Error(), 'INVALID_ARGUMENT', message)
  }

  function needList(hook, list, what) {
    need(Array.isArray(list), `${hook}() needs an array of ${what}`)
    if (list.length > maxItemsPerCall) {
      raise(new Error(), 'ITEM_CAP', `${hook}() got ${list.length} items, but maxItemsPerCall is ${maxItemsPerCall}: split the work`)
    }
    return Array.from(list)
  }

  function hostFailed(error, { code, message }) {
    if (code === 'NOT_JSON') raise(error, 'INVALID_ARGUMENT', `the arguments must be plain JSON, but ${message}`)
    raise(error, code, message)
  }

  // A pending promise costs kilobytes here. So a call makes as few as it can, and a
  // fan-out begins no more items while maxUnanswered calls are waiting.
  let unanswered = 0
  const held = [] // the fan-outs that have items left to begin

  function stored(call, request = {}) {
    request.newest = awaits.newest()
    const outcome = { position: 0 }
    const promise = ask(call, request, outcome)
    awaits.isCall(promise, outcome)
    return promise
  }

  async function ask(call, request, outcome) {
    const error = new Error()
    unanswered++
    try {
      replay.beforeCall()
      const answer = await call(request)
      outcome.position = answer.position
      awaits.received(answer.position)
      return answer.changes ? isolated(request, answer, error) : replay.receive(answer)
    } catch (cause) {
      if (cause === error) throw error
      hostFailed(error, cause)
    } finally {
      unanswered--
      while (held.length > 0 && unanswered < maxUnanswered) held.shift()()
    }
  }

  // Gives the result of a call that concerns changes.
  function isolated(request, answer, error) {
    const value = replay.receive(answer)
    const { changes, conflict } = answer
    // A conflict is no misuse, so a script can catch it, and a fan-out makes null of it.
    if (conflict) throw Object.assign(error, conflict, { name: 'MergeConflict', branch: changes.branch, changes, value })
    if (request.branch) return changes
    return request.options?.merge === false && value !== null ? { value, changes } : value
  }

  // Whoever awaits a fan-out comes after all of its items, even from another branch.
  function grouped(start) {
    const group = awaits.newGroup()
    const promise = start(group)
    awaits.isCall(promise, group)
    return promise
  }

  // Replaces each of items with what the stages make of it.
  const fanOut = (group, items, stages) => new Promise((resolve, reject) => {
    let begun = 0, finished = 0, thrown = 0
    async function pass(item, index) {
      try {
        for (let i = 0; i < stages.length; i++) items[index] = await (0, stages[i])(items[index], item, index)
      } catch (error) {
        if (fatal?.has(error)) return reject(error)
        items[index] = null
        if (thrown++ === 0) logThrow(index, error)
      }
      if (++finished === items.length) resolve(items)
    }
    function begin() {
      while (begun < items.length && unanswered < maxUnanswered) group.branch(() => pass(items[begun], begun++))
      if (begun < items.length) held.push(begin)
    }
    if (items.length === 0) resolve(items)
    begin()
  })

  // Otherwise a typo in a stage would look like children that had nothing to say.
  function logThrow(index, error) {
    let said = 'a value that cannot be shown'
    try { said = String(error) } catch {}
    host.log(`Item ${index} gives null, as does any other that throws: ${said}`)
  }

  function direct(call, request) {
    try {
      return call(request)
    } catch (cause) {
      hostFailed(new Error(), cause)
    }
  }

  if (!('args' in globalThis)) globalThis.args = undefined

  const refuse = async message => need(false, message)
  globalThis.agent = (prompt, options) => typeof prompt === 'string' && prompt !== ''
    ? stored(host.agent, options === undefined ? { prompt } : { prompt, options })
    : refuse('agent() needs a non-empty string as its prompt')

  // Each takes changes, or whatever has them: a held result or a conflict.
  for (const hook of ['merge', 'discard']) {
    globalThis[hook] = given => {
      const changes = given?.changes ?? given
      if (changes?.status === 'none') return Promise.resolve(changes)
      if (typeof changes?.branch !== 'string') return refuse(`${hook}() needs the changes of an isolated agent`)
      return stored(host[hook], { branch: changes.branch })
    }
  }

  // A nested workflow runs in this interpreter, so it shares the run's caps and journal.
  const workflowAt = depth => async (name, input) => {
    need(typeof name === 'string', 'workflow() needs the name of a saved workflow')
    if (depth >= maxDepth) raise(new Error(), 'WORKFLOW_DEPTH', `workflow(${JSON.stringify(name)}) would nest deeper than maxDepth (${maxDepth})`)
    const saved = direct(host.load, input === undefined ? { name } : { name, args: input })
    let run
    try {
      run = (0, eval)(`(function (args, workflow) { return (async function () {${saved.script}\n})() })`)
    } catch (error) {
      raise(new Error(), 'SCRIPT_PARSE', `the saved workflow ${name} does not parse: ${error.message}`)
    }
    return run(saved.args, workflowAt(depth + 1))
  }
  globalThis.workflow = workflowAt(0)

  if (loop) {
    globalThis.loop = {
      check: () => stored(host.check),
      workspace: () => stored(host.workspace),
      stop: () => stored(host.stop),
      report: round => direct(host.round, round),
    }
  }

  globalThis.parallel = thunks => grouped(async group => {
    thunks = needList('parallel', thunks, 'functions')
    const bad = thunks.findIndex(thunk => typeof thunk !== 'function')
    need(bad < 0, `parallel() item ${bad} is not a function: write () => agent(...), not agent(...)`)
    return fanOut(group, thunks, [thunk => thunk()])
  })

  globalThis.pipeline = (items, ...stages) => grouped(async group => {
    items = needList('pipeline', items, 'items')
    need(stages.length > 0, 'pipeline() needs at least one stage')
    const bad = stages.findIndex(stage => typeof stage !== 'function')
    need(bad < 0, `pipeline() stage ${bad} is not a function`)
    return fanOut(group, items, stages)
  })

  globalThis.phase = title => {
    need(typeof title === 'string' && title !== '', 'phase() needs a non-empty string')
    direct(host.phase, title)
  }

  globalThis.fail = reason => {
    need(typeof reason === 'string' && reason !== '', 'fail() needs a non-empty string')
    direct(host.fail, reason)
  }

  globalThis.log = message => {
    need(typeof message === 'string', 'log() needs a string')
    host.log(message)
  }
}
