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
    "exam.untested": ("未测试: {detail}", "untested: {detail}"),
    "exam.not_quoted": ("引文不在任务原文中", "the quote is not in the task's own words"),
    "exam.no_finding": (
        "既没有测试，也没有带引文的结论",
        "it has neither tests, nor a quote with a finding",
    ),
    "exam.no_such_test": (
        "考官的文件中没有这个测试，或它没有运行",
        "a test is not in the examiner's own files, or did not run",
    ),
    "exam.not_loaded": ("测试文件无法加载", "the test's file does not load"),
    "exam.fails_before": ("它在旧代码上也不通过", "it does not pass on the old code"),
    "exam.withdrawn": ("考官已撤回", "withdrawn by the examiner"),
    "exam.tests_passed": ("考试中的测试通过", "the exam's tests pass"),
    "exam.tests_failed": ("考试中的测试未通过", "a test of the exam fails"),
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
    # Remarks
    "remark.untested": ("没有测试运行 {detail}", "no test runs {detail}"),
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
    "unreached": (
        "没有任何测试运行这些函数: {detail}",
        "No test runs these functions: {detail}",
    ),
    "reach_skipped": (
        "无法判断测试是否运行了这些文件中的新代码，因为不支持其语言: {detail}",
        "Whether a test runs the new code is not tried in the language of: {detail}",
    ),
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
    "not_reviewed": ("未能复核: {detail}", "The review did not take place: {detail}"),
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
