// What dsh supplies to a plugin. The types of its host API are in dsh-api.d.ts.

declare module '@deepseek-ai/cordis' {
  import type { ContentBlock, Agent, ToolDefinition, ToolExecution } from '@deepseek-ai/dsh-tools'

  type Methods = import('./dsh-api').Methods
  type Streams = import('./dsh-api').Streams
  type Hooks = import('./dsh-api').Hooks
  type Awaitable<T> = T | Promise<T>
  /** Undoes a registration early. Otherwise it ends with the plugin. */
  type Dispose = () => void

  /** The whole of dsh's own API. `dsh plugin api` lists it, with the grant that each part needs. */
  export interface Host {
    /** Calls a method, for the agent whose call is being served. */
    call<N extends keyof Methods>(name: N, request: Methods[N]['request'], options?: { signal?: AbortSignal }): Promise<Methods[N]['reply']>
    /** Calls a method that sends items before its reply. */
    stream<N extends keyof Streams>(
      name: N, request: Streams[N]['request'], options?: { signal?: AbortSignal },
    ): AsyncIterable<Streams[N]['item']> & { reply: Promise<Streams[N]['reply']>; cancel(): void }
    /** Registers with a hook. A hook that streams sends its items with `call.send`. */
    register<N extends keyof Hooks>(
      hook: N,
      spec: Hooks[N]['spec'],
      handler?: (
        request: Hooks[N]['request'],
        call: { signal: AbortSignal; send(item: Hooks[N] extends { item: infer Item } ? Item : never): Promise<void> },
      ) => Awaitable<Hooks[N]['reply'] | ({} extends Hooks[N]['reply'] ? void : never)>,
    ): Dispose
  }

  export interface ToolResult {
    isError: boolean
    content: ContentBlock[]
    value?: unknown
    error?: { message: string; code: string }
  }
  export interface Message { role: 'user'; content: ContentBlock[]; source?: { kind: string } }
  export type Decision = { kind: 'allow' } | { kind: 'deny' | 'ask'; reason?: string }
  export type Review = ({ kind: 'accept'; content?: ContentBlock[]; value?: unknown } | { kind: 'block'; feedback: ContentBlock[] }) & {
    additionalContexts?: Message[]
  }
  export type Entry = { kind: 'reject' } | { kind: 'enter'; messages: Message[] }
  export interface Step { agent: Agent; turn: number; step: number; messages: Message[]; signal: AbortSignal }
  type Waterfall<Args extends unknown[], Answer> = (...args: [...Args, next: () => Promise<Answer>]) => Awaitable<Answer>
  type Model = Hooks['agent/request']['reply']

  /** The harness's events need the grant events:tools, events:agent or events:session. Add your own by merging. */
  export interface Events {
    'tools/pre-execute': Waterfall<[exec: ToolExecution], Decision>
    'tools/execute': Waterfall<[exec: ToolExecution], ToolResult>
    'tools/post-execute': Waterfall<[exec: ToolExecution, result: ToolResult], Review>
    'tools/result': (exec: ToolExecution, result: ToolResult) => unknown
    'agent/pre-step': Waterfall<[step: Step], Entry>
    'agent/request': Waterfall<[step: Step], Model>
    'agent/request-error': Waterfall<[step: Step & { failure: { code: string; message: string } }], { kind: 'retry' } | undefined>
    'agent/turn-stopping': (step: Step) => unknown
    'agent/turn-ended': (step: Step) => unknown
    'agent/session-start': (event: { agent: Agent; source: 'startup' | 'resume' }) => unknown
    'agent/status': (event: { agent: Agent; status: 'idle' | 'running' }) => unknown
    'agent/error': (event: { agent: Agent; error: { code: string; message: string } }) => unknown
    'agent/disposed': (event: { agent: Agent }) => unknown
    'session/event': (session: Agent['session'], event: { type: string; seq: number; time: number; data: unknown }) => unknown
  }

  export interface SearchSource { url: string; title?: string; snippet?: string; publishedAt?: string }

  type Logger = Record<'debug' | 'info' | 'warn' | 'error', (...args: unknown[]) => void>

  export interface Context {
    host: Host
    tools: {
      register(tool: ToolDefinition): Dispose
      /** Gives one of this plugin's own tools. */
      get(name: string): ToolDefinition | undefined
      /** The guard gives its reason to deny a call, or nothing. It needs the grant events:tools. */
      guard(guard: (exec: ToolExecution) => Awaitable<string | undefined>): Dispose
      /** Runs a tool. It needs the grant tool:NAME. */
      execute(call: { name: string; arguments?: unknown; signal?: AbortSignal }): Promise<ToolResult>
    }
    systemPrompt: {
      /** Text that is computed is asked for again after each call of the plugin. */
      section(section: { name: string; order: number; text: string | (() => string) }): Dispose
      /** Says what {{name}} stands for in the plugin's own sections and contexts. */
      variable(name: string, provide: () => string | undefined): Dispose
      /** A fact that may change. It is asked for before each step. */
      context(part: { name: string; order?: number; text: string | ((at: { agent: Agent }) => Awaitable<string>) }): Dispose
    }
    commands: {
      register(command: {
        name: string
        description: string
        input?: { hint: string }
        handler(use: { rawInput: string; agent: Agent; signal: AbortSignal }): Awaitable<{ kind: 'success' | 'error'; text?: string }>
      }): Dispose
    }
    /** It needs the grant skills. */
    skills: { register(skill: { name: string; description: string; whenToUse?: string; content: string }): Dispose }
    /** The value stands in for a key in the headers of a fetch. It needs the grant key:NAME@HOST. */
    credentials: { resolve(name: string): Promise<{ value: string } | undefined> }
    /** Inject web to have it. It needs the grant search. */
    web: {
      registerSearchProvider(provider: {
        id: string
        available?(): boolean
        search(request: { query: string }, signal: AbortSignal): Awaitable<{ sources: SearchSource[] }>
      }): Dispose
    }
    logger: Logger & ((name: string) => Logger)

    /** Calls setup now, and what it returns when the plugin is unloaded. */
    effect(setup: () => Awaitable<(() => unknown) | void> | Iterable<() => unknown>, label?: string): Dispose
    /** Gives a service, or undefined if there is none. */
    get<Name extends string>(name: Name): (Name extends keyof Context ? Context[Name] : unknown) | undefined
    /** Calls apply with a child context while the services exist. */
    inject(names: string[], apply: (ctx: Context) => unknown): Dispose
    plugin(plugin: object, config?: unknown): Dispose
    /** Provides a service to the other parts of this plugin. */
    provide(name: string, value: unknown): Dispose
    on<Name extends keyof Events>(event: Name, listener: Events[Name], options?: { prepend?: boolean }): Dispose
    once<Name extends keyof Events>(event: Name, listener: Events[Name]): Dispose
    emit<Name extends keyof Events>(event: Name, ...args: Parameters<Events[Name]>): void
    setTimeout(callback: () => void, ms: number): Dispose
    setInterval(callback: () => void, ms: number): Dispose
  }

  export class Service {
    constructor(ctx: Context, name: string)
    protected ctx: Context
    name: string
  }
}

declare module '@deepseek-ai/dsh-tools' {
  export interface ContentBlock { type: 'text'; text: string }

  export interface Agent {
    id: string
    session: { id: string; header: { id: string; cwd: string } }
  }

  export interface ToolExecution {
    name: string
    callId: string
    arguments: unknown
    /** Aborts when the call is cancelled or times out. */
    signal: AbortSignal
    agent?: Agent
  }

  interface Tool<Args, Value, ParameterSchema, OutputSchema> {
    name: string
    description: string
    parameters: ParameterSchema
    /** The model sees what render gives. */
    output: { schema: OutputSchema; render(args: Args, value: Value): ContentBlock[] }
    execute(args: Args, exec: ToolExecution): Value | Promise<Value>
    timeoutMs?: number
    /** Calls may overlap others if this takes no argument and gives true. */
    isConcurrencySafe?(args: Args): boolean
    display?: import('./dsh-api').Hooks['tools.register']['spec']['display']
  }

  /** A tool whose parameters and output are JSON Schema. */
  export type ToolDefinition = Tool<any, any, object, object>

  /** The short form of a schema, in which a property says itself that it is required. */
  export interface Spec {
    type?: 'string' | 'number' | 'integer' | 'boolean' | 'null' | 'array' | 'object' | 'json'
    required?: true
    description?: string
    enum?: readonly unknown[]
    const?: unknown
    default?: unknown
    items?: Spec
    properties?: Record<string, Spec>
    additionalProperties?: boolean
    oneOf?: readonly Spec[]
  }

  type Scalars = { string: string; number: number; integer: number; boolean: boolean; null: null }

  export type InferValue<S> =
    S extends { const: infer Value } ? Value
    : S extends { enum: readonly (infer Value)[] } ? Value
    : S extends { oneOf: readonly (infer Choice)[] } ? InferValue<Choice>
    : S extends { type: infer Name extends keyof Scalars } ? Scalars[Name]
    : S extends { type: 'array'; items?: infer Item } ? InferValue<Item>[]
    : S extends { type: 'object'; properties: infer Properties } ? InferArgs<Properties>
    : unknown

  export type InferArgs<P> =
    { -readonly [K in keyof P as P[K] extends { required: true } ? K : never]: InferValue<P[K]> }
    & { -readonly [K in keyof P as P[K] extends { required: true } ? never : K]?: InferValue<P[K]> }

  export function defineTool<const P extends Record<string, Spec>, const O extends Spec>(
    tool: Tool<InferArgs<P>, InferValue<O>, P, O>,
  ): ToolDefinition
  export function validateArgs(parameters: Record<string, Spec>, args: unknown): string[]
  export function validateJsonSchemaValue(schema: object, value: unknown): string[]
  export function parameterSchemaSpecToJsonSchema(parameters: Record<string, Spec>): object
  export function valueSchemaSpecToJsonSchema(spec: Spec): object
  export class ToolArgsError extends Error {
    constructor(violations: string[])
    violations: string[]
  }
}

declare module '@deepseek-ai/schemastery' {
  interface Schema<T = any> {
    (value?: unknown): T
    default(value: T): Schema<T>
    required(): Schema<T>
    description(text: string): Schema<T>
    role(role: string): Schema<T>
    min(least: number): Schema<T>
    max(most: number): Schema<T>
    step(step: number): Schema<T>
    pattern(pattern: RegExp): Schema<T>
  }
  type Of<S> = S extends Schema<infer T> ? T : S
  const Schema: {
    any(): Schema
    string(): Schema<string>
    number(): Schema<number>
    natural(): Schema<number>
    boolean(): Schema<boolean>
    const<const T>(value: T): Schema<T>
    array<T>(item: Schema<T>): Schema<T[]>
    dict<T>(value: Schema<T>): Schema<Record<string, T>>
    union<const S>(choices: readonly S[]): Schema<Of<S>>
    object<P extends Record<string, Schema>>(properties: P): Schema<{ [K in keyof P]: Of<P[K]> }>
  }
  export default Schema
}

declare module 'dsh:test' {
  type Methods = import('./dsh-api').Methods
  type Hooks = import('./dsh-api').Hooks

  export interface Options {
    config?: unknown
    /** The workspace, as texts by path. What the plugin writes appears here. */
    files?: Record<string, string>
    fetch?(request: Request): Response | Promise<Response>
    /** Stand-ins for host methods. State and files have theirs already. */
    fakes?: { [N in keyof Methods]?: (request: Methods[N]['request']) => Methods[N]['reply'] | Promise<Methods[N]['reply']> }
  }

  export interface Started {
    files: Record<string, string>
    /** Calls a tool, and checks its arguments and its value against their schemas. */
    call(tool: string, args?: unknown, options?: { signal?: AbortSignal }): Promise<{ value: any; text: string }>
    command(name: string, input?: string): Promise<string>
    invoke<N extends keyof Hooks>(
      hook: N, request: Hooks[N]['request'], options?: { name?: string; signal?: AbortSignal; onItem?(item: unknown): void },
    ): Promise<Hooks[N]['reply']>
    tools(): Hooks['tools.register']['spec'][]
    sections(): Hooks['systemPrompt.section']['spec'][]
    stop(): Promise<void>
  }

  /** Applies a plugin. It is stopped when the test ends. */
  export function start(plugin: object, options?: Options): Promise<Started>
  export function test(name: string, body: () => unknown): void
  export function describe(name: string, body: () => void): void
  export function beforeEach(work: () => unknown): void
  export function afterEach(work: () => unknown): void
}

// Install @types/node for the types of these.
declare module 'node:*'
