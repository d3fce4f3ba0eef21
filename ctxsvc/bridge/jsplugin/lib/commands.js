// Commands, for the service shell and for node:child_process. Each is a call of the tool bash, so it needs
// the grant tool:bash, and passes the sandbox and the approvals of the calling agent.
const host = require('host')
const { missing } = require('errors')
const { DSH_HOME, HOME, OWN, WORKSPACE } = require('node/system')

const isIn = (path, dir) => path === dir || path.startsWith(`${dir}/`)
const literal = text => (/^[\w@%+:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`)

// pathOf turns a stand-in for a directory into what the tool bash calls it.
function pathOf(given) {
  const path = String(given)
  if (isIn(path, OWN) || isIn(path, DSH_HOME)) throw missing("way to give a command the plugin's own files")
  if (isIn(path, WORKSPACE)) return `.${path.slice(WORKSPACE.length)}`
  return isIn(path, HOME) ? `~${path.slice(HOME.length)}` : path
}

// quote makes one word of an argument, for a command that starts in workdir.
function quote(argument, workdir = WORKSPACE) {
  const text = String(argument)
  if (isIn(text, WORKSPACE) && workdir !== WORKSPACE) throw missing('way to name the workspace from another directory without the grant read:.')
  const path = pathOf(text)
  return path !== text && path.startsWith('~/') ? `~/${literal(path.slice(2))}` : literal(path)
}

function requestOf({ command, workdir, env = {}, stdin, timeoutMs }) {
  // A copy of process.env has stand-ins for these, and the command gets the real ones without it.
  const isOwn = ([name, value]) => value !== undefined && name !== 'HOME' && name !== 'DSH_HOME'
  const exported = Object.entries(env).filter(isOwn).map(([name, value]) => `export ${literal(name)}=${quote(value, workdir)}\n`)
  let script = exported.join('') + command
  if (stdin?.length > 0) {
    const bytes = Buffer.from(stdin)
    const isText = native.isUTF8(bytes) && !bytes.includes(0)
    const input = isText ? `printf %s ${literal(bytes.toString())}` : `echo ${bytes.toString('base64')} | base64 -d`
    script = `${input} | {\n${script}\n}`
  }
  return { name: 'bash', args: { command: script, workdir: workdir && pathOf(workdir), timeoutMs: timeoutMs || undefined } }
}

// A result has exitCode, signal and timedOut, and stdout and stderr, each with its text and whether that is truncated.
// A stream that is not UTF-8 also has its bytes, in base64.
const run = async spec => (await host.call('tools.call', requestOf(spec), { signal: spec.signal })).value
const runNow = spec => host.callNow('tools.call', requestOf(spec)).value

module.exports = { quote, run, runNow }
