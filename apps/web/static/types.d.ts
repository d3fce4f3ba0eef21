// What crosses between the server and the page. Each type mirrors the Go type of the same name.

type Child = import('./vendor/preact.js').Child

interface MarkdownNode { tag?: keyof HTMLElementTagNameMap; text?: string; arg?: string; children?: MarkdownNode[] }
interface Usage { inputTokens: number; outputTokens: number; cacheReadTokens?: number; cacheWriteTokens?: number; cost?: number }
interface Header { id: string; cwd?: string; parentSession?: string; origin?: string; plugin?: string }
interface Choice { provider: string; model: string; effort: string; preset: string }
interface Message { code?: string; params?: string[]; message: string }
interface Placed<T> { at: number; value: T }

interface Listed { header: Header; updatedAt: number; title?: string; problem?: string; running?: boolean; waiting?: boolean; snippet?: string; seq?: number }
interface Reload { time: number; changes: string[]; error?: string }
interface Overview {
  version: string
  cwd: string
  sessions: Listed[]
  problem?: string
  models: { provider: string; id: string; efforts?: string[]; effort?: string; contextWindow?: number }[]
  presets: string[]
  defaults: Choice
  commands: { name: string; usage: string; description: string }[]
  needsKey: boolean
  providers: Provider[]
  reloads: Reload[]
}

type ToolKind =
  | 'read' | 'edit' | 'search' | 'fetch' | 'command' | 'script'
  | 'workflow' | 'loop' | 'delegate' | 'task' | 'ask' | 'plan'
interface Call { kind?: ToolKind; subject?: string; path?: string; line?: number }
interface Display { kind: string; subject?: string }
interface Item {
  kind: 'user' | 'context' | 'notice' | 'reasoning' | 'assistant' | 'tool' | 'command' | 'retry' | 'compaction' | 'turn-end'
  at: number; seq: number; time: number; turn?: number; step?: number
  id?: string; parent?: string; name?: string; input?: string; text?: string; code?: string; params?: string[]; delayMs?: number
  pending?: boolean; failed?: boolean; clipped?: boolean; undoneAt?: number
  call?: Call; display?: Display
  meta?: { diff?: unknown }
  lines?: { added: number; removed: number }
  usage?: Usage
  markdown?: MarkdownNode[]
  images?: { sha256: string }[]
}
interface Wait { since?: number; began?: boolean; retries?: number; until?: number; code?: string }
interface Draft { reasoning?: string; markdown?: MarkdownNode[]; wait?: Wait }
interface Span {
  lane: 'input' | 'model' | 'tool'; turn: number; step: number; seq: number; label: string; subject?: string
  start: number; first?: number; end?: number; failed?: boolean; usage?: Usage
}

interface Check { command: string; passed: boolean; ending: string; output: string }
interface Changes { status: string; branch: string; files: string[]; conflicts?: string[]; reason?: string }
interface Entry {
  label?: string; changes?: Changes; worker?: string; notice?: Message
  kind: 'phase' | 'log' | 'child'
  phase?: string; text?: string; session?: string; start: number; end?: number; outcome?: string
  cause?: { code: string; message: string }
  ending?: Message
  round?: { number: number; report: unknown; check?: Check; status?: string }
}
interface RunHead {
  at: number; id: string; name: string; loop?: boolean; item: number; start: number; end?: number
  outcome?: string; error?: string; halt?: string; resumable?: boolean; resumed?: boolean
  maxAgents?: number; tokens?: number; tokenBudget?: number; verify?: string
  state?: string; queued?: Record<string, number>
  tally: { total: number; done: number; reused: number; failed: number; stopped: number }
}
interface Run extends RunHead { entries: Entry[] }

interface Goal {
  objective: string; phase: 'active' | 'paused' | 'blocked' | 'complete'; armed: boolean
  roundsStarted: number; maxGoalRounds: number; blockedReason?: { code: string; message: string }
  tokenBudget?: number; tokens?: number; verify?: string; check?: Check; verified?: boolean
}
interface Question {
  id: string; question: string; header?: string; intent?: string; multiSelect?: boolean
  options?: { label: string; description?: string }[]
  markdown?: MarkdownNode[]
}
interface Answer { id: string; selected: string[]; custom?: string }
interface Rule { command?: string; prefix?: boolean; directory: string; mode: string }
interface Ask {
  id: string; approval?: { toolName: string; reason?: string }; arguments?: string; questions?: Question[]
  offer?: Rule; change?: { path: string; diff: string }
}
interface Input { id?: string; text: string; steer?: boolean; literal?: boolean; images?: string[] }
interface Work {
  id: string; kind: 'command' | 'subagent' | 'run' | 'terminal'; label: string; detail?: string; start: number; end?: number
  state: 'running' | 'stopping' | 'completed' | 'killed' | 'failed'
  session?: string; run?: string; seq?: number
}
interface Folder { path: string; parent: string; folders: string[]; cut?: boolean }
interface Status {
  header: Header; title: string; problem?: Message; elsewhere?: boolean; running: boolean; owed?: boolean; choice: Choice; plan: boolean
  goal?: Goal
  goalEnding?: Message
  todos: { content: string; status: 'pending' | 'in_progress' | 'completed' }[]
  queue: { id: string; text: string; steer: boolean }[]
  background: Work[]
  asks: Ask[]
  usage: Usage
  delegated: Usage
  stats: { requests: number; waitingMs: number; modelMs: number }
  context: { totalTokens: number; contextWindow?: number }
}

interface Update {
  visit: number; reset?: boolean; from: number; events: number
  items?: Item[]; spans?: Placed<Span>[]; runs?: (RunHead & { changed: Placed<Entry>[] })[]; draft?: Draft; status?: Status
}
interface Frame { overview?: Overview; plugins?: PluginRow[]; session?: Update }

/** The page's copy of a session. Its arrays have holes where a page has not been asked for. */
interface Session { id: string; from: number; events: number; items: Item[]; spans: Span[]; runs: Run[]; draft: Draft; status: Status }

interface Provider { name: string; model: string; baseURL?: string; keyName?: string; keySource?: string }
interface Grant { name: string; meaning: Message; held: boolean; fixed: boolean }
interface Offer { name: string; replaces: boolean; adds: Message[]; grants: Grant[]; withdrawn: string[] }
interface PluginRow {
  rights: Grant[]; installed: boolean
  id: string; name: string; kind: 'native' | 'wasm'; state: string; origin: string; config: string
  hash?: string; path?: string; error?: string
  waitingFor?: string[]; patchedBy?: string[]; grants?: string[]; logs?: string[]
  effects: { label: string; depth: number }[]
}
interface Schema { type?: string; description?: string; enum?: unknown[]; required?: string[]; properties?: Record<string, Schema> }
interface Tool { name: string; description: string; parameters: Schema; row: string }
interface EventRow { seq: number; time: number; type: string; summary: string }

type Ref = { session: string }
type Doc = { text: string }

/** The request and the reply of each method. */
interface FileDiff {
  name: string; status: 'added' | 'deleted' | 'modified'; modes?: string; diff?: string; opaque?: boolean
  added: number; removed: number
}
interface ChangeList { turns: { number: number; prompt: string }[]; turn: number; files: FileDiff[] }

interface Methods {
  changes: [Ref & { turn: number }, ChangeList]
  revert: [Ref & { turn: number; name: string }, {}]
  ping: [{}, {}]
  create: [Ref & Partial<Choice> & { cwd: string }, Ref]
  send: [Ref & Input, {}]
  image: [Ref & { sha256: string }, Doc]
  stop: [Ref, {}]
  unqueue: [Ref & { id: string; steer?: boolean }, {}]
  queued: [Ref & { id: string }, Doc]
  requeue: [Ref & { id: string; text: string }, {}]
  delete: [Ref, {}]
  output: [Ref & { id: string }, Doc]
  folders: [{ path: string }, Folder]
  choose: [Ref & Partial<Choice>, {}]
  rename: [Ref & { title: string }, {}]
  fork: [Ref & { seq: number }, Ref]
  answer: [{ id: string; allow?: boolean; remember?: 'session' | 'project'; answers?: Answer[]; note?: string }, {}]
  resume: [Ref & { id: string; budget: number }, {}]
  budget: [Ref & { id: string; budget: number }, {}]
  goal: [Ref & { objective?: string; rounds?: number; budget?: number; verify?: string }, {}]
  kill: [Ref & { id: string }, {}]
  search: [Doc, Listed[]]
  export: [Ref & { markdown: boolean }, Doc]
  item: [Ref & { at: number }, Pick<Item, 'input' | 'text'>]
  events: [Ref & { text: string; start: number }, { total: number; rows: EventRow[] }]
  event: [Ref & { seq: number }, Doc]
  request: [Ref & { turn: number; step: number }, Doc]
  uninstall: [{ name: string }, {}]
  prefer: [Partial<Choice>, {}]
  setup: [{ provider: string; session: string; key: string; baseURL?: string; model?: string }, {}]
  patch: [{ id: string; disabled?: boolean; config?: string; shown?: string; grants?: string[] }, { disabled: boolean }]
  tools: [{}, Tool[]]
  try: [{ name: string; arguments: string }, Doc]
}
