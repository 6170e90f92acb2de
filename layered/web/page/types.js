// The shapes that the routes under /view answer with. Fields said to be HTML are safe to insert.

/**
 * @typedef {object} TaskLine
 * @property {string} id
 * @property {string} title
 * @property {string} state
 * @property {string} group
 * @property {Record<string, string[]>} notes By language.
 * @property {number} doubt
 * @property {string} why HTML.
 * @property {number} priority
 * @property {string[]} after
 * @property {string} replaced_by
 * @property {number} started
 * @property {number} ended
 * @property {number | null} cost_usd
 * @property {boolean} is_new
 * @property {string} [progress]
 */

/**
 * @typedef {object} Request
 * @property {string} id
 * @property {string} kind
 * @property {TaskLine | null} task
 * @property {string} message
 * @property {string} html
 * @property {string[]} options
 * @property {string[]} labels
 * @property {string} discussion The one that it is to decide.
 * @property {string[]} grants
 * @property {{question: string, options: string[]}[]} choices
 * @property {string[]} ends_work The options that cancel the task, or give the goal up.
 */

/** @typedef {"usd" | "calls" | "tasks" | "time"} Cap */
/** @typedef {Record<Cap, number | null>} Amounts */
/** @typedef {{caps: Amounts, spent: Amounts, calls_without_cost: number}} Budget */

/**
 * @typedef {object} Standing
 * @property {string} tone
 * @property {string} text
 * @property {string} action
 * @property {number} needs_you
 * @property {string[]} problems
 * @property {string[]} doubts HTML.
 * @property {Record<string, number>} resting Until when, by agent.
 */

/**
 * @typedef {object} Home
 * @property {number} now
 * @property {Standing} headline
 * @property {{text: string, is_met: boolean} | null} goal
 * @property {boolean} is_paused
 * @property {string | null} branch
 * @property {string | null} pull_request
 * @property {Record<string, number>} counts
 * @property {string | null} next_to_review
 * @property {Request[]} requests
 * @property {TaskLine[]} short
 * @property {{task: TaskLine, cause: TaskLine | null}[]} blocked
 * @property {TaskLine[]} running
 * @property {TaskLine[]} tasks
 * @property {number} total
 * @property {number} page_size
 * @property {TaskLine[]} graph
 * @property {TaskLine[]} timeline
 * @property {Budget} budget
 * @property {string[]} agents
 * @property {Discussion[]} discussions
 */

/**
 * @typedef {object} CheckRecord
 * @property {string} command
 * @property {boolean} passed
 * @property {Record<string, string>} tests
 * @property {number} more_passing
 */

/**
 * @typedef {object} Attempt
 * @property {number} number
 * @property {string} status
 * @property {string[]} reasons HTML.
 * @property {{file: string, command: string, passed: boolean}[]} checks
 * @property {string[]} files
 * @property {CheckRecord[]} proof
 */

/**
 * @typedef {object} Result Its texts are HTML.
 * @property {string} summary
 * @property {[string, string, string][]} verification Verdict, criterion and evidence.
 * @property {[string, string, string][]} problems Severity, as plain text; problem and advice.
 * @property {string[]} concerns
 * @property {Record<string, string>} costs In dollars, by agent.
 * @property {string[]} suggestions
 * @property {string} exam
 * @property {[string, string][]} sections
 */

/**
 * @typedef {object} Model
 * @property {string} name
 * @property {string} status
 * @property {string} perspective
 * @property {string} output HTML.
 * @property {string | null} error
 */

/**
 * @typedef {object} Task
 * @property {TaskLine} line
 * @property {string} phase
 * @property {string} mode
 * @property {string | null} agent
 * @property {string} worker
 * @property {number} duration_ms
 * @property {{input_tokens: number | null, output_tokens: number | null}} usage
 * @property {string | null} branch
 * @property {string[]} commits
 * @property {TaskLine | null} blocked_by
 * @property {TaskLine[]} after
 * @property {TaskLine[]} dependants
 * @property {TaskLine[]} builds_on_it Directly or not.
 * @property {boolean} is_in_place
 * @property {boolean} is_paused
 * @property {TaskLine | null} parent
 * @property {string | null} discussion
 * @property {Model[]} models
 * @property {string} progress HTML.
 * @property {{text: string, is_heard: boolean}[]} notes
 * @property {Record<string, {before?: string, after?: string}>} evidence
 * @property {boolean} has_exam_tests
 * @property {Request[]} requests
 * @property {TaskText} task
 * @property {Result | null} result
 * @property {Attempt[]} attempts
 * @property {string | null} next_to_review
 * @property {string} revision
 */

/**
 * @typedef {object} TaskText All but `inputs` is HTML.
 * @property {string} background
 * @property {string} goal
 * @property {string[]} constraints
 * @property {string[]} criteria
 * @property {string[]} inputs
 */

/** @typedef {[string, number | null, number | null, string]} DiffRow Sign, old, new and HTML. */

/**
 * @typedef {object} DiffFile
 * @property {string} path
 * @property {string} change
 * @property {string} was
 * @property {boolean} is_test
 * @property {number} added
 * @property {number} removed
 * @property {number} size
 * @property {DiffRow[]} rows
 * @property {[number, string][]} remarks Each as its line, which is 0 for the file, and HTML.
 */

/**
 * @typedef {object} Undoing
 * @property {string[]} undone
 * @property {string[]} cancelled
 * @property {string[]} broken
 * @property {{command: string, passed: boolean}[]} checks
 * @property {string[]} notes
 */

/** @typedef {[string, string, string, string]} LogRow Time, writer, kind and text. */

/**
 * @typedef {object} Message
 * @property {number} seq
 * @property {string} type
 * @property {string} sender
 * @property {number | null} round
 * @property {string} content HTML.
 * @property {string | null} opinion
 * @property {number | null} confidence
 * @property {string | null} position
 * @property {string | null} proposal
 * @property {string | null} changed_by
 * @property {string | null} target
 * @property {string | null} error
 * @property {string | null} decision
 */

/**
 * @typedef {object} Discussion
 * @property {string} id
 * @property {string} topic
 * @property {string} state
 * @property {number} round
 * @property {string[]} participants
 * @property {string[]} waiting
 * @property {string[]} answering
 * @property {Record<string, string>} absent
 * @property {{position: string, members: string[]}[]} positions
 * @property {string | null} decision
 * @property {Message[]} messages
 * @property {Request[]} requests
 * @property {TaskLine | null} task
 */

/**
 * @typedef {object} View What one address shows.
 * @property {() => Promise<void>} load
 * @property {() => import("./dom.js").Child} draw
 * @property {() => string} title
 * @property {(key: string) => void} [press]
 */

export {};
