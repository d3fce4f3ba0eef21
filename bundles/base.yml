# What every profile starts from. Order means nothing: a row runs once the services it needs exist.
- insert:
    # Settings and secrets
    - {id: settings, name: settings-file}
    - {id: credentials, name: credentials-local}

    # Models
    - {id: llm, name: llm}
    - {id: llm-deepseek, name: llm-deepseek}
    - {id: llm-openai, name: llm-openai}
    - {id: llm-retry, name: llm-retry}
    - id: agent-default-model
      name: agent-default-model
      config: {provider: deepseek-official, model: deepseek-flash}
    - {id: command-model, name: command-model}
    - {id: cost, name: cost}

    # Sessions
    - {id: session, name: session}
    - {id: session-persistence-sqlite, name: session-persistence-sqlite}
    - {id: session-persistence-jsonl, name: session-persistence-jsonl, disabled: true}
    - {id: session-checkpoint-policy, name: session-checkpoint-policy}
    - {id: chat-history, name: chat-history}
    - {id: session-title, name: session-title}
    - {id: session-title-llm, name: session-title-first-prompt-llm, disabled: true}

    # Compaction
    - {id: token-meter, name: token-meter}
    - id: tool-result-pruner
      name: compaction-tool-result-pruner
      config: {thresholdChars: 8192, headChars: 4096, tailChars: 1024}
    - {id: compaction-basic, name: compaction-basic}
    - {id: command-compact, name: command-compact}

    # Agents
    - {id: agent, name: agent}
    - {id: agent-loop, name: agent-loop}
    - id: system-prompt
      name: system-prompt
      config:
        persona: You are a coding agent powered by the {{model}} model.
    - {id: coding-guide, name: coding-guide}
    - {id: environment, name: environment}
    - id: agent-instructions
      name: agent-instructions
      config: {maxBytes: 65536}
    - {id: commands, name: commands}

    # The tool pipeline
    - id: tools
      name: tools
      config:
        mode: !!js process.env.DSH_TOOLS_MODE || 'native'
    - {id: code-runtime, name: code-runtime-worker-thread}
    - {id: timeout-policy, name: tool-call-timeout-policy}
    - {id: spill-local, name: spill-local}
    - id: spill-policy
      name: spill-policy
      config: {maxInlineBytes: 50000}
    - {id: repeat-tool-reminder, name: repeat-tool-reminder}
    - id: approval
      name: user-approval
      config:
        policy: !!js "process.env.DSH_PERMISSION_MODE === 'danger-full-access' ? 'never' : 'ask'"
    - {id: approval-rules, name: approval-rules}
    - {id: permission, name: permission-presets}

    # Files and commands
    - id: sandbox-policy
      name: sandbox-policy
      config:
        mode: !!js process.env.DSH_PERMISSION_MODE || 'workspace-write'
    - {id: sandbox, name: sandbox-local}
    - {id: subprocess, name: subprocess-local}
    - {id: shell-env, name: shell-env}
    - {id: shell-caches, name: shell-caches}
    - id: bash-sandbox
      name: bash-sandbox
      config: {timeoutMs: 60000}
    - {id: tool-bash, name: tool-bash}
    - {id: terminal, name: terminal}
    - {id: fs-sandbox, name: fs-sandbox}
    - {id: fs-observation-policy, name: fs-observation-policy}
    - {id: tool-fs, name: tool-fs}
    - {id: tool-read-image, name: tool-read-image}
    - {id: tool-fs-search, name: tool-fs-search}
    - id: tool-str-replace-editor
      name: tool-str-replace-editor
      disabled: true # read, write and edit do the same
      config: {maxOutputChars: 16000}
    - {id: lsp, name: lsp}
    - {id: undo, name: undo}
    - {id: worktrees, name: worktree-local}
    - {id: remote, name: remote}
    - {id: jobs, name: jobs-local}
    - {id: tool-jobs, name: tool-jobs}

    # The web
    - {id: web, name: web}
    - {id: tool-web-fetch, name: tool-web-fetch}
    - {id: tool-web-search, name: tool-web-search}
    - {id: web-search-anthropic, name: web-search-anthropic}

    # Working with a person
    - {id: user-questions, name: user-questions}
    - {id: tool-ask-user, name: tool-ask-user}
    - {id: slots, name: slots}
    - {id: plan-mode, name: plan-mode}
    - id: tool-todo
      name: tool-todo
      config: {allowParallelInProgress: true}
    - {id: skill, name: skill}
    - {id: skill-filesystem, name: skill-filesystem}
    - {id: tool-skill, name: tool-skill}

    # A project's own set-up, once the user has trusted it
    - {id: project, name: project}
    - {id: project-mcp, name: project-mcp}
    - {id: hooks, name: hooks}

    # Subagents
    - {id: subagent, name: subagent}
    - {id: subagent-spawn-in-process, name: subagent-spawn-in-process}
    - {id: subagent-fork-in-process, name: subagent-fork-in-process}
    - id: tool-subagent
      name: tool-subagent
      config: {provider: spawn, toolName: subagent, backgroundMode: continuable}
    - id: tool-subagent-fork
      name: tool-subagent
      config: {provider: fork, toolName: subagent_fork, backgroundMode: one-shot}
    - {id: tool-subagent-control, name: tool-subagent-control}
    - {id: tool-subagent-list-agents, name: tool-subagent-list-agents}
    - {id: tool-subagent-report, name: tool-subagent-report}

    # Workflows, Ralph and goals. The plugins without a native entry in cmd/dsh are WASM.
    - id: workflow-worker-thread
      name: workflow-worker-thread
      config: {provider: spawn}
    - {id: tool-workflow, name: tool-workflow}
    - id: tool-ralph
      name: tool-ralph
      config: {subagentProvider: spawn, maxRounds: 256}
    - {id: command-ralph, name: command-ralph}
    - {id: goal, name: goal}
    - {id: goal-round-driver, name: goal-round-driver}
    - {id: tool-goal, name: tool-goal}
    - {id: command-goal, name: command-goal}
