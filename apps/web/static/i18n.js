// The page's words. English is the key, so the type checker finds a missing translation.
import { byCode, byCommand, chinese } from './zh.js'

export const language = () => localStorage.getItem('language') ?? (navigator.language.startsWith('zh') ? 'zh' : 'en')

/** @param {string} template @param {(string | number)[]} values what stands for {0}, {1} and so on */
const fill = (template, values) => template.replace(/\{(\d)\}/g, (_, i) => String(values[i]))

/** @param {keyof typeof chinese} text @param {(string | number)[]} values */
export const t = (text, ...values) => fill(language() === 'zh' ? chinese[text] : text, values)

/**
 * Puts a message of the server's in the page's language, by its code. One that has no sentence of its own is
 * named by its kind, and keeps its English detail.
 * @param {Message} message
 * @returns {string}
 */
export function said({ code = '', params, message }) {
  if (language() !== 'zh') return message
  if (params && code === 'LINES') return params.map(line => said(JSON.parse(line))).join('\n')
  if (params && code === 'GOAL_CHECKED') return fill(byCode[code], [params[0], said(JSON.parse(params[1]))])
  if (params && code === 'PERMISSION_RULES') { // The rules follow the five parameters of its sentence.
    return [fill(byCode[code], params), ...params.slice(5).map(ruleLine)].join('\n')
  }
  if (params && Object.hasOwn(byCode, code)) return fill(byCode[code], params)
  return words.has(code) ? `${word(code)}：${message}` : message
}

/** @type {Map<string, keyof typeof chinese>} */
const changeVerbs = new Map([
  ['started', 'started {0}'], ['stopped', 'stopped {0}'], ['updated', 'updated {0}'], ['removed', 'removed {0}'],
])

/** Tells of a reload, each of whose changes is a verb and a row. @param {{changes: string[], error?: string}} reload */
export function reloadNote({ changes, error }) {
  if (error) return t('Reload failed: {0}', error)
  return changes.map(change => {
    const [verb, ...row] = change.split(' ')
    const text = changeVerbs.get(verb)
    return text ? t(text, row.join(' ')) : change
  }).join(', ')
}

/** A call that asks for a wider sandbox has its reason in its arguments. @param {string} reason @param {any} [args] */
export function approvalReason(reason, { sandbox_permissions: mode, justification } = {}) {
  const escalates = typeof mode === 'string' && reason.endsWith(`${mode}: ${justification}`)
  return escalates && language() === 'zh' ? t('Asks for {0}: {1}', word(mode), justification) : reason
}

/** @param {Rule} rule */
export function ruleText({ command, prefix, directory, mode }) {
  if (!command) return t('edits under {0} ({1})', directory, word(mode))
  return t('“{0}” in {1} ({2})', prefix ? `${command} …` : command, directory, word(mode))
}

/** @param {string} encoded a rule, as JSON @param {number} at */
function ruleLine(encoded, at) {
  const rule = JSON.parse(encoded)
  return t(rule.scope === 'project' ? '{0}. project: {1}' : '{0}. session: {1}', at + 1, ruleText(rule))
}

/** @param {{name: string, description: string}} command */
export const commandDescription = ({ name, description }) =>
  language() === 'zh' && Object.hasOwn(byCommand, name) ? byCommand[name] : description

/** @type {Map<string, keyof typeof chinese>} */
const words = new Map([
  ['completed', 'Completed'], ['complete', 'Reported complete'], ['continue', 'Continue'], ['failed', 'Failed'], ['error', 'Failed'],
  ['cancelled', 'Stopped'], ['aborted', 'Stopped'], ['interrupted', 'Interrupted'], ['reused', 'Reused'], ['blocked', 'Blocked'], ['stalled', 'Stalled'],
  ['max-tokens', 'Output limit reached'], ['token-budget', 'Budget spent'], ['budget-limited', 'Out of rounds'], ['round-limit', 'Out of rounds'],
  ['quota', 'Quota spent'], ['auth', 'Key refused'], ['storage', 'Storage failed'],
  ['unavailable', 'Provider unavailable'], ['partial', 'Partly done'], ['MERGE_CONFLICT', 'Merge conflict'],
  ['active', 'Active'], ['pending', 'Waiting'], ['loading', 'Starting'], ['unloading', 'Stopping'], ['disabled', 'Disabled'],
  ['read-only', 'Read only'], ['workspace-write', 'Workspace write'], ['danger-full-access', 'Full access'], ['custom', 'Custom'],
  ['off', 'off'], ['low', 'low'], ['high', 'high'], ['max', 'max'], ['input', 'Input'], ['model', 'Model'], ['tool', 'Tools'],
  // The codes of errors.
  ['MISSING_CREDENTIAL', 'No API key'], ['INVALID_CREDENTIAL', 'Key refused'], ['AUTH', 'Key refused'], ['QUOTA', 'Quota spent'],
  ['RATE_LIMIT', 'Rate limited'], ['CONTEXT_WINDOW_EXCEEDED', 'Context full'], ['INVALID_REQUEST', 'Bad request'], ['NO_ADAPTER', 'No such provider'],
  ['SERVER', 'Server error'], ['INSUFFICIENT_SYSTEM_RESOURCE', 'Server error'],
  ['MALFORMED_RESPONSE', 'Server error'], ['EMPTY_RESPONSE', 'Empty reply'],
  ['TRANSPORT', 'No connection'], ['STREAM_CLOSED', 'No connection'], ['MCP_UNAVAILABLE', 'No connection'],
  ['TIMEOUT', 'Timed out'], ['TOOL_TIMEOUT', 'Timed out'], ['TOOL_DENIED', 'Denied'], ['FS_SANDBOX_DENIED', 'Denied'], ['TOOL_BLOCKED', 'Blocked'],
  ['PLUGIN_DENIED', 'Not granted'], ['COMMAND_TIMED_OUT', 'Timed out'], ['COMMAND_DENIED', 'Denied by the sandbox'],
  ['TOKEN_BUDGET', 'Budget spent'], ['MAX_TOKENS', 'Output limit reached'], ['STOPPED', 'Stopped'],
  ['ABORTED', 'Stopped'], ['ABORTED_BEFORE_DISPATCH', 'Stopped'], ['ASK_ABORTED', 'Stopped'], ['ASK_CANCELLED', 'Dismissed'],
  ['TOOL_NOT_STARTED', 'Interrupted'], ['TOOL_OUTCOME_UNKNOWN', 'Interrupted'], ['INVALID_ARGS', 'Bad arguments'], ['FS_NOT_FOUND', 'Not found'],
])

/** Names a state or a choice that the server sent. One that is not known stays as it is. @param {string} code */
export function word(code) {
  const text = words.get(code)
  return text ? t(text) : code
}

/** Names a failure in a word or two. @param {string} [code] */
export const failureName = (code = '') => t(words.get(code) ?? 'Failed')
