// The page's words. English is the key, so the type checker finds a missing translation.
import { chinese } from './zh.js'

export const language = () => localStorage.getItem('language') ?? (navigator.language.startsWith('zh') ? 'zh' : 'en')

/** @param {keyof typeof chinese} text @param {(string | number)[]} values what stands for {0}, {1} and so on */
export const t = (text, ...values) => (language() === 'zh' ? chinese[text] : text).replace(/\{(\d)\}/g, (_, i) => String(values[i]))

/** @type {Map<string, keyof typeof chinese>} */
const words = new Map([
  ['completed', 'Completed'], ['complete', 'Reported complete'], ['continue', 'Continue'], ['failed', 'Failed'], ['error', 'Failed'],
  ['cancelled', 'Stopped'], ['aborted', 'Stopped'], ['interrupted', 'Interrupted'], ['reused', 'Reused'], ['blocked', 'Blocked'], ['stalled', 'Stalled'],
  ['max-tokens', 'Output limit reached'], ['token-budget', 'Budget spent'], ['budget-limited', 'Out of rounds'], ['round-limit', 'Out of rounds'],
  ['quota', 'Quota spent'], ['auth', 'Key refused'], ['storage', 'Storage failed'],
  ['active', 'Active'], ['pending', 'Waiting'], ['loading', 'Starting'], ['unloading', 'Stopping'], ['disabled', 'Disabled'],
  ['read-only', 'Read only'], ['workspace-write', 'Workspace write'], ['danger-full-access', 'Full access'], ['custom', 'Custom'],
  ['off', 'off'], ['low', 'low'], ['high', 'high'], ['max', 'max'], ['input', 'Input'], ['model', 'Model'], ['tool', 'Tools'],
])

/** Names a state or a choice that the server sent. One that is not known stays as it is. @param {string} code */
export function word(code) {
  const text = words.get(code)
  return text ? t(text) : code
}
