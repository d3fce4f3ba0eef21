// The hooks of a workflow script.
(host, { maxItemsPerCall }) => {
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

  function nullUnlessFatal(error) {
    if (fatal?.has(error)) throw error
    return null
  }

  function hostFailed(error, { code, message }) {
    if (code === 'NOT_JSON') raise(error, 'INVALID_ARGUMENT', `the arguments must be plain JSON, but ${message}`)
    raise(error, code, message)
  }

  if (!('args' in globalThis)) globalThis.args = undefined

  globalThis.agent = async (prompt, options) => {
    need(typeof prompt === 'string' && prompt !== '', 'agent() needs a non-empty string as its prompt')
    const error = new Error()
    return host.agent(options === undefined ? { prompt } : { prompt, options }).catch(hostFailed.bind(null, error))
  }

  globalThis.parallel = async thunks => {
    thunks = needList('parallel', thunks, 'functions')
    const bad = thunks.findIndex(thunk => typeof thunk !== 'function')
    need(bad < 0, `parallel() item ${bad} is not a function: write () => agent(...), not agent(...)`)
    return Promise.all(thunks.map(thunk => new Promise(resolve => resolve(thunk())).catch(nullUnlessFatal)))
  }

  globalThis.pipeline = async (items, ...stages) => {
    items = needList('pipeline', items, 'items')
    need(stages.length > 0, 'pipeline() needs at least one stage')
    const bad = stages.findIndex(stage => typeof stage !== 'function')
    need(bad < 0, `pipeline() stage ${bad} is not a function`)
    return Promise.all(items.map(async (item, index) => {
      let value = item
      try {
        for (const stage of stages) value = await stage(value, item, index)
        return value
      } catch (error) {
        return nullUnlessFatal(error)
      }
    }))
  }

  globalThis.phase = title => {
    need(typeof title === 'string' && title !== '', 'phase() needs a non-empty string')
    try {
      host.phase(title)
    } catch (cause) {
      hostFailed(new Error(), cause)
    }
  }

  globalThis.log = message => {
    need(typeof message === 'string', 'log() needs a string')
    host.log(message)
  }
}
