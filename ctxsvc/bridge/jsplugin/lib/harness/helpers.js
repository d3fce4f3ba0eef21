// The helpers that tool plugins take from the other packages of DeepSeek Harness.
const same = value => value

class HarnessError extends Error {
  constructor(message, code, options) {
    super(message, options)
    Object.assign(this, { code, name: new.target.name })
  }
}

function deepFreeze(value) {
  if (typeof value === 'object' && value !== null && !Object.isFrozen(value)) Object.values(Object.freeze(value)).forEach(deepFreeze)
  return value
}

// BlockAssembler gathers the chunks of ctx.llm.stream.
class BlockAssembler {
  #blocks = []

  push(chunk) {
    if (chunk.type === 'block-end') this.#blocks.push(chunk.block)
    if (chunk.type === 'usage') this.usage = chunk.usage
    if (chunk.type === 'finish') this.finish = chunk.reason
  }

  blocks() { return this.#blocks }
}

exports.llm = {
  BlockAssembler, HarnessError, deepFreeze, CallId: same, MessageId: same,
  isHarnessError: value => value instanceof HarnessError,
  createUserMessage: message => ({ ...message, role: 'user', id: native.uuid() }),
  assertNever(value) { throw new Error(`unexpected value: ${JSON.stringify(value)}`) },
}

exports.credentials = { credentialRef: same, isCredentialRefName: name => /^[A-Za-z_]\w*$/.test(name) }
exports.launchEnvironment = {
  launchEnvironmentOf: () => ({ get: name => (process.env[name] === undefined ? undefined : { value: process.env[name] }) }),
}
exports.session = { SessionId: same }
exports.timeout = { MAX_TIMER_DELAY_MS: 2 ** 31 - 1 }
exports.fs = { FsError: class FsError extends HarnessError {} }
exports.web = { WebError: class WebError extends HarnessError {} }

// With no settings service, a plugin goes by its row's config, and there is nothing to install.
exports.settings = { settingsNamespace: same, installSettingsSection() {} }

const home = () => require('node/system').HOME
const dshHome = () => require('node/system').DSH_HOME

exports.homePaths = {
  defaultDshHome: dshHome, resolveDshHome: dshHome,
  dshHomePath: (...parts) => require('node/path').join(dshHome(), ...parts),
  expandHomePath: path => path.replace(/^~(?=\/|$)/, home()),
}
