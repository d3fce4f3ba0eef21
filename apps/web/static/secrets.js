// What may be a secret, and so is never put in the browser's storage.

const signs = [
  /(password|passphrase|secret|token|key|authorization)["']?\s*[:=]/i,
  /:\/\/[^/\s]*@/, // An address may have a password in it.
  /\(hidden\)/, // The server shows this in the place of a secret.
]

/** @param {string} text */
export const looksSecret = text => signs.some(sign => sign.test(text))

/** A field of several lines may be YAML, parts of which the schema marks as secret. @param {FormField} field */
export const mayBeSecret = ({ kind }) => kind === 'secret' || kind === 'multiline'

/** @param {PluginRow} row @param {string} config */
export function configMayBeSecret({ kind, state, settings = [] }, config) {
  if (kind === 'wasm' && state === 'disabled') return true // It has not said which of its keys are secret.
  const keys = settings.filter(mayBeSecret).map(({ name }) => name.slice(name.lastIndexOf('.') + 1))
  return looksSecret(config) || keys.some(key => config.includes(key))
}
