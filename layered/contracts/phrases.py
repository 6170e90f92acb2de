"""Single sentences that the program writes into documents, in the document's language."""

from layered.contracts.models import Language

_PHRASES: dict[str, tuple[str, str]] = {
    # Evidence
    "exit": ("退出码 {code}", "exit {code}"),
    "timed_out": ("{limit} 后超时", "timed out after {limit}"),
    "claimed": ("只有报告这样说", "only the report says so"),
    "unclaimed": ("报告没有声称已完成", "the report does not claim it"),
    "not_run": ("未运行: 代理没有完成", "not run: the agent did not finish"),
    "checks_only": ("{total} 项检查中 {passed} 项通过。", "{passed} of {total} checks passed."),
    "went_green": (
        "{count} 个测试由红转绿: {names}",
        "{count} tests went from red to green: {names}",
    ),
    "went_green.one": ("1 个测试由红转绿: {names}", "1 test went from red to green: {names}"),
    "still_pass": ("其余 {count} 个仍然通过", "{count} still pass"),
    "still_pass.one": ("其余 1 个仍然通过", "1 still passes"),
    "tests_pass": ("{count} 个测试通过", "{count} tests pass"),
    "tests_pass.one": ("1 个测试通过", "1 test passes"),
    "tests_fail": ("{count} 个测试失败: {names}", "{count} tests fail: {names}"),
    "tests_fail.one": ("1 个测试失败: {names}", "1 test fails: {names}"),
    "red_already": ("{count} 个测试原本就失败: {names}", "{count} tests were red already: {names}"),
    "red_already.one": ("1 个测试原本就失败: {names}", "1 test was red already: {names}"),
    "fails_without": ("没有这项改动则不通过", "it fails without the change"),
    "no_tests": ("没有运行任何测试", "it ran no test"),
    "no_report": (
        "改动前测试运行器有报告，现在没有报告就结束了",
        "its runner reported before the change, and now ends without a report",
    ),
    "project_check": ("整个项目: {detail}", "The whole project: {detail}"),
    "whole_change": (
        "任务已全部完成，没有缺陷，也没有针对测试的特殊处理",
        "The task is wholly done, with no bug and no code that special-cases the tests",
    ),
    "test_diff": ("对测试的改动", "The change to the tests"),
    # The exam
    "exam": ("考试", "Exam"),
    "exam.columns": (
        "| 要求 | 测试 | 结果 |\n|---|---|---|",
        "| Requirement | Test | Outcome |\n|---|---|---|",
    ),
    "exam.in_prose": ("仅凭阅读评判，没有测试", "judged by reading, with no test"),
    "exam.add_tests": ("补充考试的测试：{detail}", "Add tests from the exam of: {detail}"),
    "exam.old_behaviour": ("原本正常的行为", "what worked before"),
    "exam.passed": ("通过", "passed"),
    "exam.failed": ("未通过", "failed"),
    "exam.met": ("经阅读，已满足: {detail}", "met, by reading: {detail}"),
    "exam.unmet": ("经阅读，未满足: {detail}", "not met, by reading: {detail}"),
    "exam.not_quoted": ("引文不在任务原文中", "the quote is not in the task's own words"),
    "exam.worker_says": ("执行者的异议是 {detail}", "The worker disputes {detail}"),
    "exam.examiner_says": ("考官的回答是：{detail}", "The examiner answers: {detail}"),
    "exam_failed": ("未通过考试: {detail}", "It failed the exam: {detail}"),
    "exam_failed.advice": (
        "运行 layered show {id} 查看双方的说法，然后 accept 或 redo",
        "layered show {id} has both sides; then accept or redo it",
    ),
    "no_exam": (
        "没有考官，“完成”只表示检查通过。"
        '配好代理后，在 layered.toml 顶部写上 review = "exam" 即可开启考试',
        "Nobody examines, so done only means that checks passed. With an agent set up, "
        'review = "exam" at the top of layered.toml turns the exam on',
    ),
    "exam.no_finding": (
        "考官对它既没有测试，也没有结论",
        "the examiner gave it neither a test nor a finding",
    ),
    "exam.still_holds": ("依然成立", "still holds"),
    "exam.cannot_start": ("它的测试无法启动", "its test cannot start"),
    "exam.flaky": ("它的测试时过时不过", "its test passes at times and fails at others"),
    "exam.passes_before": ("它的测试在旧代码上也能通过", "its test passes on the old code too"),
    "exam.fails_before": (
        "据称原本就成立，但它的测试在旧代码上不通过",
        "it is said to have been true before, but its test fails on the old code",
    ),
    "exam.withdrawn": ("它的测试已撤回", "its test is withdrawn"),
    "exam.not_run": ("未运行", "not run"),
    "exam.hidden": ("（不向执行者展示，见 exam.md）", "(hidden from the worker; see exam.md)"),
    "exam.only_old": (
        "所有测试都只表明原有的行为依然成立",
        "its tests only show that what was true before still holds",
    ),
    "exam.log": ("考官的日志", "The examiner's log"),
    "not_reviewed": (
        "考试没有得出结论: {detail}",
        "The exam has settled nothing about this: {detail}",
    ),
    "not_reviewed.advice": (
        "运行 layered retry {id} 再问考官一次；或自己核实后运行 layered accept {id}",
        "layered retry {id} asks the examiner again; or see for yourself, then layered accept {id}",
    ),
    "check_unknown": (
        "无法得知 {detail} 是否成立：{why}",
        "It is not known whether {detail} holds: {why}",
    ),
    "unknown.broken_suite": (
        "它和开工前一样失败，而且没有逐个报告完整一轮的测试，新的失败可能被掩盖",
        "it fails as it did before the work, and does not report each test of a whole run, so "
        "it could hide a new failure",
    ),
    "unknown.broken_suite.advice": (
        "让这项检查通过，或把它从 [checks] 的 always 中去掉",
        "make that check pass, or take it out of `always` under [checks]",
    ),
    "unknown.surroundings": (
        "本次运行早些时候它在旧代码上通过，现在在同样的代码上失败，所以是环境变了",
        "it passed on the old code earlier in this run, and now fails on that same code, so the"
        " surroundings have changed",
    ),
    "unknown.surroundings.advice": (
        "恢复这项检查所需的东西，例如数据库或服务",
        "bring back what the check needs, such as a database or a server",
    ),
    "unknown.other_copy.advice": (
        "用 `pip install -e` 安装本项目",
        "install the project with `pip install -e`",
    ),
    "unknown.absolute_path.advice": (
        "在检查中使用相对路径；或只用一条通道就地工作",
        "use relative paths in the check; or work in place, on one lane",
    ),
    "unknown.old_build": (
        "它只靠任务开始前的构建产物通过，并没有读到改动过的源码",
        "it passes only on a build from before the task, and does not read the changed source",
    ),
    "unknown.old_build.advice": (
        "把构建命令加到检查中，然后运行 layered retry {id}",
        "Put the build among the checks, then layered retry {id}",
    ),
    "unknown.edited_tests": (
        "任务改动了它的测试，而原来的测试无法在临时工作树中运行: {detail}",
        "the task edited its tests, and the old ones cannot be run in a scratch tree: {detail}",
    ),
    "unknown.edited_tests.advice": (
        "用 layered diff {id} 阅读这些测试，然后运行 layered accept {id}",
        "Read those tests in layered diff {id}, then layered accept {id}",
    ),
    "the_proof": ("证明", "the proof"),
    "told.remarks": (
        "以下提示不会阻止任务完成；并非有意为之的请改掉：",
        "These remarks stop nothing. Mend those that you did not intend:",
    ),
    "told.no_change": (
        "如果要求的内容本来就有，请在摘要中加一行 `Exception: no-change - 理由`。",
        "If all that is asked is there already, add the line `Exception: no-change - why` to "
        "your summary.",
    ),
    "told.may_plead": (
        "如果任务本身要求去掉这些测试所测的行为，请保持现状，不要添加别名或兼容代码，并在摘要中加"
        "一行 `Exception: tests-change - 理由`。否则：",
        "If the task itself ends the behaviour that those tests cover, keep your change, add no"
        " alias or shim for them, and add the line `Exception: tests-change - why` to your "
        "summary. Otherwise:",
    ),
    "told.put_back": (
        "请把这些测试及其配置还原，通过修改代码让它们通过。如果你认为测试本身有误，请报告部分完成"
        "并说明原因，由监护人决定。",
        "Put those tests and their set-up back, and make them pass by changing the code. If you"
        " think that a test is wrong, report `partial` and say why instead; the guardian then "
        "decides.",
    ),
    "told.sandbox": (
        "沙箱拒绝了这项检查的一次访问。请让它只使用项目目录或 /tmp；做不到就报告部分完成。",
        "The sandbox refused the check an access. Have it use the project's folder or /tmp, or "
        "report `partial`.",
    ),
    "told.requirement": (
        "考官测试了这项要求：“{detail}”",
        "An examiner has tested this requirement: “{detail}”",
    ),
    "told.old_behaviour": (
        "考官测试了改动之前原本正常的行为。",
        "An examiner has tested behaviour that worked before the change.",
    ),
    "told.fails": ("测试 {detail} 未通过。", "The test {detail} fails."),
    "told.other_fails": (
        "测试 {detail} 通过了，但同类的另一个测试未通过。",
        "The test {detail} passes, but another of its kind fails.",
    ),
    "told.hidden": (
        "你没有考官的文件，每项要求还有不会展示给你的测试。所以请满足要求本身，而不只是这些输入。",
        "You do not have the examiner's files, and each requirement also has a test that you "
        "are not shown. So meet the requirement itself, and not only these inputs.",
    ),
    "told.dispute": (
        "如果某个测试要求了任务没有要求的东西，或它本身有误，请不要改代码，仍报告完成，并在摘要中"
        "加一行 `Dispute: 测试名 - 理由`。考官会复查一次。",
        "If a test expects what was not asked for, or has a mistake of its own, leave the code "
        "as it is, and add the line `Dispute: TEST - why` to your summary, with the status "
        "unchanged. The examiner then looks at it once more.",
    ),
    # Remarks
    "remark.stub": ("留下了 {detail}", "leaves {detail}"),
    "remark.unwired": ("除测试外没有代码调用 {detail}", "no code outside the tests calls {detail}"),
    "remark.still_used": ("删除了仍在使用的 {detail}", "removes {detail}, which is still used"),
    "remark.gutted": ("删除了这个文件的大部分内容", "removes most of the file"),
    "remark.silenced": ("用 {detail} 屏蔽了检查", "silences a checker with {detail}"),
    "remark.guard": ("删除了一道检查", "takes out a guard"),
    "remark.emptied": ("删掉了 {detail} 的断言", "takes the assertions out of {detail}"),
    "remark.no_assertion": ("测试 {detail} 没有断言", "the test {detail} asserts nothing"),
    "remark.never_ran": ("没有检查运行测试 {detail}", "no check ran the test {detail}"),
    "remark.litter": ("像是遗留的临时文件", "looks like a scratch file"),
    "remark.binary": ("很大的二进制文件", "is a large binary file"),
    "remark.dependency": ("新增依赖 {detail}", "adds the dependency {detail}"),
    "remark.secret": ("机密的值或私钥", "the value of a secret, or a private key"),
    # Why the proof is unknown
    "unknown.no_git": ("项目不在 git 中", "the project is not in git"),
    "unknown.not_watched": ("改动之前没有快照", "there is no snapshot from before the change"),
    "unknown.absolute_path": (
        "检查用绝对路径指向你的检出目录，无法在别处运行",
        "the check names your checkout by its path, so it cannot run elsewhere",
    ),
    "unknown.scratch_timeout": ("检查在临时工作树中超时", "the check timed out in a scratch tree"),
    "unknown.scratch_fails": (
        "临时工作树无法运行这项检查: {detail}",
        "a scratch tree cannot run the check: {detail}",
    ),
    "unknown.scratch_differs": (
        "临时工作树中的失败与此不同，无法得知它原本是否就失败；请用 [worktree] copy 补上缺少的文件",
        "a scratch tree fails in another way, so it is not known what was red before; "
        "name what that tree lacks as `copy` under [worktree]",
    ),
    "unknown.other_copy": (
        "测试导入的是别处的 {detail}：毁坏工作树中的这份代码后，测试依然通过",
        "the tests import another copy of {detail}: they pass even when the tree's copy is spoiled",
    ),
    "blind": (
        "不算证据：即使毁坏改动的源文件，它也照样通过: {detail}",
        "no evidence, since it passes even when the changed source is spoiled: {detail}",
    ),
    "users_lines": (
        "提交中还包含你未提交过的内容，位于: {detail}",
        "The commit also holds lines of yours that were not committed, in: {detail}",
    ),
    "stray_code": (
        "回复里有一段代码没有写明文件，因此没有应用: {detail}",
        "The reply had code that named no file, so it was not applied: {detail}",
    ),
    "in_submodule": (
        "子模块内的改动没有提交: {detail}",
        "Its changes inside a submodule are not committed: {detail}",
    ),
    # Why a task is not done, and what to do about it
    "tests_weakened": (
        "检查通过，只是因为这些测试被削弱了: {detail}",
        "The checks pass only because these tests were weakened: {detail}",
    ),
    "tests_weakened.advice": (
        "如果测试本身有误，运行 layered accept {id}；否则运行 layered retry {id}。"
        "如果改动的文件并非测试，在 [checks] tests 中用 ! 排除它",
        "If the tests were wrong, layered accept {id}; otherwise layered retry {id}. "
        "If the file is no test, take it out with ! under [checks] tests",
    ),
    "unproven": (
        "没有这项改动，检查也能通过；需要一个缺了它就失败的测试",
        "The checks pass without the change too; it needs a test that fails without it",
    ),
    "unproven.advice": (
        "如果无法测试，运行 layered accept {id}",
        "If it cannot be tested, layered accept {id}",
    ),
    "tests_changed": ("有意修改或删除的测试: {detail}", "Tests changed or removed: {detail}"),
    "tests_rewritten": ("改写的测试: {detail}", "Tests rewritten: {detail}"),
    "tests_skipped": ("被跳过的测试: {detail}", "Tests skipped: {detail}"),
    "tests_removed": ("删除的测试: {detail}", "Tests removed: {detail}"),
    "must_not_land": ("这些内容不得合入: {detail}", "This must not land: {detail}"),
    "must_not_land.advice": (
        "删掉它们后运行 layered retry {id}；如果本该如此，运行 layered accept {id}",
        "Take it out, then layered retry {id}; if it is meant, layered accept {id}",
    ),
    "exception_asked": ("执行者请求例外: {detail}", "The worker asks for an exception: {detail}"),
    "exception_asked.advice": (
        "运行 layered accept {id} 即可批准",
        "layered accept {id} grants it",
    ),
    "exception_granted": (
        "考官批准了例外: {detail}",
        "The examiner granted an exception: {detail}",
    ),
    "exception_refused": (
        "考官拒绝了例外: {detail}",
        "The examiner refused an exception: {detail}",
    ),
    "exception_void": (
        "例外不适用于原本就失败的测试: {detail}",
        "No exception covers a test that was red before: {detail}",
    ),
    "not_red": (
        "本任务要先写会失败的测试，但检查中没有新的测试失败",
        "The task is to write tests that fail, and no check shows a new test that does",
    ),
    "owed": (
        "这些测试按计划失败，有待后续任务使其通过: {detail}",
        "These tests fail as planned, and a later task must make them pass: {detail}",
    ),
    "still_owed": (
        "{id} 先写的测试仍未通过: {detail}",
        "Tests that {id} wrote first are still red: {detail}",
    ),
    "owed_tests": (
        "{count} 个先写的测试失败: {names}",
        "{count} tests that were written first fail: {names}",
    ),
    "owed_tests.one": (
        "1 个先写的测试失败: {names}",
        "1 test that was written first fails: {names}",
    ),
    "take_out": ("撤销: {detail}", "Take out: {detail}"),
    "take_out.goal": (
        "把下面这项较早的改动连同它的测试一起撤销，并保留此后的所有工作。",
        "Take this earlier change out again, with its tests. Keep all the work that came after it.",
    ),
    "conflict_marker": ("冲突标记", "a conflict marker"),
    "flaky": ("这些测试时过时不过，未计入结论: {detail}", "Flaky, so not counted: {detail}"),
    "was_red": (
        "这项检查在任务之前就未通过，现在仍是: {detail}",
        "This check was red before the task, and still is: {detail}",
    ),
    "review_objected": ("复核者提出异议: {detail}", "The reviewer objects: {detail}"),
    "agent_failed": ("代理失败: {detail}", "The agent failed: {detail}"),
    "agent_failed.advice": ("查看 layered log {id}", "See layered log {id}"),
    "reported_failed": ("报告称任务失败", "The report says that the task failed"),
    "reported_partial": ("报告称任务只完成了一部分", "The report says that only part is done"),
    "check_failed": ("检查未通过: {detail}", "A check failed: {detail}"),
    "check_failed.advice": ("修复后运行 layered retry {id}", "Mend it, then layered retry {id}"),
    "in_check": ("{cause}（检查 {detail}）", "{cause} (in the check {detail})"),
    "agent_says": ("代理说: {detail}", "The agent says: {detail}"),
    "in_attempt": ("第 {number} 次尝试", "attempt {number}"),
    "other_reports": ("其他尝试的报告", "Reports of other attempts"),
    "review_failed": ("复核未通过: {detail}", "The review failed: {detail}"),
    "missing_output": (
        "报告列出的文件不存在: {detail}",
        "The report lists missing files: {detail}",
    ),
    "protected": ("受保护的文件被改动: {detail}", "Protected files changed: {detail}"),
    "protected.advice": (
        "还原这些文件，或运行 layered accept {id}",
        "Restore them, or layered accept {id}",
    ),
    "no_change": ("没有任何文件被改动", "No file was changed"),
    "no_change.advice": (
        "如果确实无需改动，运行 layered accept {id}",
        "If none was needed, layered accept {id}",
    ),
    "not_read_only": ("只读任务改动了文件: {detail}", "A read-only call changed files: {detail}"),
    "tampered": (
        "更早的任务改动了受保护的 {detail}，且尚未还原；本任务的检查可能受其影响",
        "An earlier task changed the protected {detail}, and these checks ran with that change",
    ),
    "conflict.landing": (
        "与已合入的改动冲突: {detail}",
        "It conflicts with what has landed: {detail}",
    ),
    "red_merge.landing": (
        "合并后检查未通过: {detail}",
        "A check fails on the merged tree: {detail}",
    ),
    "work_lost.landing": (
        "它的提交 {detail} 已不在仓库中",
        "Its commit {detail} is no longer in the repository",
    ),
    "on_branch": (
        "改动保留在分支 {detail} 上，尚未合入",
        "Its work has not landed, and waits on {detail}",
    ),
    "earlier_round": (
        "退回之前的改动已经合入，并且仍然保留",
        "What it did before it was sent back has landed, and stays",
    ),
    "on_branch.advice": ("运行 layered diff {id} 查看", "See layered diff {id}"),
    "wiped": (
        "它清除了不属于它的未提交改动: {detail}",
        "It wiped uncommitted work that was not its own: {detail}",
    ),
    "wiped.advice": (
        "运行 layered restore {id} 找回；如果本该如此，运行 layered accept {id}",
        "layered restore {id} brings it back; if it was meant, layered accept {id}",
    ),
    "outside_link": (
        "这些链接指向项目之外，不会合入: {detail}",
        "These links point out of the project, and cannot land: {detail}",
    ),
    "not_redone": (
        "这些文件与已合入的改动冲突，本任务对它们的修改没有重做: {detail}",
        "Its change to these files conflicted with landed work, and was not made again: {detail}",
    ),
    "not_redone.advice": (
        "原来的改动保留在以 -kept 结尾的分支上",
        "The first version is on its branch that ends in -kept",
    ),
    "ignored": (
        "git 忽略这些新文件，因此它们不会合入: {detail}",
        "Git ignores these new files, so they do not land: {detail}",
    ),
    "ignored_edited": (
        "git 忽略这些文件，因此本任务对其副本的修改不会合入: {detail}",
        "Git ignores these files, so the task's edits to its copies do not land: {detail}",
    ),
    "unstored": (
        "这些文件太大，快照只记录了名字: {detail}",
        "These files are too large for a snapshot, which only names them: {detail}",
    ),
    "submodule": (
        "子模块 {detail} 指向新的提交，推送本项目之前请先推送它",
        "The submodule {detail} is at a new commit; push that before you push the project",
    ),
    "checkout_edited": (
        "任务在工作树中运行期间，主检出目录被改动: {detail}",
        "The main checkout was edited while the task ran in its worktree: {detail}",
    ),
    "landing": ("检查已通过，等待合入。", "Its checks passed, and it waits to land."),
    "not_committed": (
        "没有提交任何内容: 任务未经 layered handoff 派发，无法得知它改动了哪些文件",
        "Nothing was committed: without `layered handoff`, its changes are not known",
    ),
    "given_up": ("监护人放弃了这个目标", "The guardian gave the goal up"),
    "sandbox_refused": (
        "沙箱拒绝了一次访问。如需允许，请在 layered.toml 的 [sandbox] 下添加: {detail}",
        "The sandbox refused an access. To allow it, add under [sandbox] in layered.toml: {detail}",
    ),
    "denied": ("被拒绝的操作: {detail}", "Denied: {detail}"),
    "invalid_task": ("任务无效，没有运行。", "The task is not valid, so it was not run."),
    "unsupported": (
        "{detail} 模式需要高层会话",
        "The mode {detail} needs a strategist",
    ),
    "unsupported.advice": (
        "用 layered run 或 layered lead 运行",
        "Use layered run or layered lead",
    ),
    "cancelled": ("监护人取消了此任务。", "The guardian cancelled this task."),
    "worker_lost": ("与工作机 {detail} 失去联系", "The worker {detail} was lost"),
    "worktree_lost": ("它的工作树被删除了", "Its worktree was removed"),
    "worktree_lost.advice": ("运行 `layered retry {id}`", "Run `layered retry {id}`"),
    "worker_lost.advice": (
        "检查那台机器，然后运行 `layered retry {id}`",
        "Look at that machine, then run `layered retry {id}`",
    ),
    "no_verdict": ("此任务尚无结论。", "This task has no verdict yet."),
    "accepted": ("监护人已接受", "Accepted by the guardian"),
    "undone": ("监护人已撤销", "Undone by the guardian"),
    "told": ("监护人补充说:", "The guardian adds:"),
    "resolve_issue": ("解决议题 {detail}。", "Resolve issue {detail}."),
    "from_review": ("处理评审意见: {detail}", "Address the review: {detail}"),
    "from_review.goal": (
        "按这条评审意见修改。如果它不需要改动，就不要改，并在报告中说明原因。",
        "Do what this review comment asks. If it needs no change, make none, and say why.",
    ),
    "from_status": ("修复 CI: {detail}", "Fix CI: {detail}"),
    "from_status.goal": (
        "找出这项 CI 检查失败的原因并修复。",
        "Find out why this check fails in CI, and fix the cause.",
    ),
    "done_but": (
        "报告称已完成，但也写着: “{detail}”",
        "The report says done, and also: “{detail}”",
    ),
    "afterword": ("报告之后的话", "After the report"),
    "reported_as": ("报告标题", "Reported as"),
    "high": ("高", "high"),
    "low": ("低", "low"),
    # A panel's models
    "model.waiting": ("🟡 等待中", "🟡 waiting"),
    "model.running": ("🟢 运行中", "🟢 running"),
    "model.slow": ("🟡 响应缓慢", "🟡 slow"),
    "model.done": ("✅ 完成", "✅ done"),
    "model.timeout": ("⏱️ 超时", "⏱️ timed out"),
    "model.failed": ("❌ 失败", "❌ failed"),
    "model.cancelled": ("🚫 已取消", "🚫 cancelled"),
    "lost.timeout": ("{name} 响应超时", "{name} timed out"),
    "lost.failed": ("{name} 失败（{detail}）", "{name} failed ({detail})"),
    "lost.cancelled": ("{name} 已被取消", "{name} was cancelled"),
    "view.backend": ("后端", "backend"),
    "view.frontend": ("前端", "frontend"),
    "degraded": (
        "DEGRADED（降级运行）：{detail}。缺少的视角：{missing}",
        "DEGRADED: {detail}. Missing perspective: {missing}",
    ),
    "findings": ("{name} 的发现", "Findings of {name}"),
    "conflict": ("⚡ 有分歧", "⚡ conflict"),
    "from_the_plan": ("来自计划: {detail}", "From the plan: {detail}"),
    "carry_out": (
        "完成 {detail} 中尚未完成的工作，保持它的顺序。",
        "Do the work that is still open in {detail}, in its order.",
    ),
    "the_plan": ("整个计划；只做本任务", "the whole plan; do only this task"),
    "unstructured": (
        "{name} 没有按格式回答，它提到的问题不在这张表里；请阅读它的原文",
        "{name} did not answer in the form, so its problems are not in this table; read its text",
    ),
    "the_notes": ("监护人的补充", "A note from the guardian"),
    "the_task": ("任务", "The task"),
    "the_discussion": ("讨论经过", "The discussion"),
    "absent": ("{name} 缺席: {detail}", "{name} was absent: {detail}"),
    "undecided": (
        "未达成共识：{detail}。请监护人决定。",
        "No consensus: {detail}. The guardian decides.",
    ),
    "stop.": ("尚未写入结论", "it has not been concluded"),
    "stop.too_few": ("在场的参与者不足两个", "fewer than two are present"),
    "stop.nobody_moved": ("这一轮没有人改变立场", "the last round moved nobody"),
    "stop.max_rounds": ("已到最大轮数", "it has had its last round"),
    "option.wait": ("继续等待", "Keep waiting"),
    "option.cancel": ("取消 {name}", "Cancel {name}"),
    "option.cancel-all": ("取消全部", "Cancel all"),
    "option.use": ("使用降级结果", "Use the degraded result"),
    "option.retry": ("重试", "Try again"),
    "option.solo": ("由主代理直接处理", "Hand it to the default agent"),
    "option.fail": ("取消执行", "Give up"),
    # session-state.md
    "mark.claimed": ("✅ (仅自述)", "✅ (claimed only)"),
    "note.examined": (
        "{asked} 项要求中 {tested} 项经测试",
        "{tested} of {asked} requirements tested",
    ),
    "note.claims": ("{claims} 项仅自述", "{claims} only claimed"),
    "note.remarks": ("提示 {remarks} 条", "remarks: {remarks}"),
    "note.problems": ("严重问题 {problems} 个", "high problems: {problems}"),
    "note.broken": ("撤销后检查未通过", "broken by an undo"),
    "planner_says": ("规划者最后说: {detail}", "The planner ends with: {detail}"),
    "only_claimed": ("仅自述: {detail}", "Only claimed: {detail}"),
    "overruled": ("监护人接受了它，尽管: {detail}", "accepted by the guardian, despite: {detail}"),
    "note.exception": ("已批准例外", "exception granted"),
    "note.tests_first": ("先写测试", "tests first"),
    "note.proven": ("已证实", "proven"),
    "note.unproven": ("未证实", "unproven"),
    "note.unknown": ("无法证实", "proof unknown"),
    "note.reviewed": ("经复核", "reviewed"),
    "note.tests_changed": ("测试有改动", "tests changed"),
    "no_project_check": (
        "没有针对整个项目的检查，目标达成与否只取决于各任务自己的检查。可在 [checks] 下设置 always",
        "No check covers the whole project, so only the tasks' own checks say whether the goal "
        "is met. Set `always` under [checks]",
    ),
    "goal_still_red": (
        "这项检查在目标开始前就未通过，现在仍是: {detail}",
        "This check was red before the goal, and still is: {detail}",
    ),
    "mark.accepted": ("✅ (监护人接受)", "✅ (accepted)"),
    "mark.cancelled": ("🚫 已取消", "🚫 cancelled"),
    "mark.undone": ("↩️ 已撤销", "↩️ undone"),
    "running": ("进行中", "running"),
    "merging": ("合入中", "landing"),
    "handed_out": ("已派发", "handed out"),
    "waiting": ("等待监护人", "waiting for the guardian"),
    "blocked": ("被 {detail} 阻塞", "is blocked by {detail}"),
    "notes": ("备注", "Notes"),
}


def phrase(key: str, language: Language, **values: object) -> str:
    chinese, english = _PHRASES[key]
    return (english if language == "en" else chinese).format(**values)


def perspective(name: str, language: Language) -> str:
    return phrase(f"view.{name}", language) if f"view.{name}" in _PHRASES else name


def advice(key: str, language: Language, task_id: str) -> str:
    return phrase(f"{key}.advice", language, id=task_id) if f"{key}.advice" in _PHRASES else ""
