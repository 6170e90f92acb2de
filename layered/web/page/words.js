// The page's words in Chinese, keyed by the English in which the page is written.
const ZH = {
  "Needs you": "需要你处理", Lanes: "执行通道", Queue: "队列", Finished: "已结束", Dependencies: "依赖关系",
  Timeline: "时间线", Spend: "花费", Discussions: "畅谈会", "Add a task": "添加任务", Add: "添加", Task: "任务",
  Result: "结果", Evidence: "验收证据", Diff: "改动", Log: "日志", Background: "背景", Goal: "目标",
  Constraints: "约束", "Input files": "输入文件", Criteria: "完成标准", Outputs: "产出", Problems: "问题",
  "Next steps": "后续建议", Decision: "决定", "Follow-up": "追问", Send: "发送", Theme: "明暗", Lane: "通道",
  Nothing: "无", free: "空闲", "no executor": "没有执行者", live: "已连接", reconnecting: "正在重连",
  "cost unknown": "费用未知", "agent calls": "次调用", tokens: "token", Caps: "上限", none: "无", round: "轮次",
  "Your reply or reason": "你的答复或理由",
  "Open the address that layered serve printed; it has the token.":
    "请打开 layered serve 打印的地址，其中带有令牌。",
  queued: "排队中", running: "进行中", waiting: "等你答复", blocked: "被阻塞", done: "完成", partial: "部分完成",
  failed: "失败", cancelled: "已取消", checked: "已检查", reviewed: "已复核", claimed: "仅自述",
  proven: "已证实", unproven: "未证实", "proof unknown": "无法证实", "tests changed": "测试有改动", accepted: "已接受",
  allow: "允许", deny: "拒绝", approve: "批准", reject: "拒绝", confirm: "确认", cancel: "取消", reply: "答复",
  check: "直接验收", retry: "重试", accept: "接受", fail: "算作失败", restart: "重新开始", ignore: "忽略", new: "作为新任务",
  use: "采用", stop: "放弃", agree: "同意", disagree: "反对", neutral: "中立", alternative: "另有方案",
  open: "进行中", stalled: "未达成共识", consensus: "已达成共识", ended: "已结束",
};

export const SKELETONS = {
  en: "# Task: \n\n## Goal\n\n\n## Completion criteria\n- [ ] ",
  zh: "# 任务: \n\n## 目标\n\n\n## 完成标准\n- [ ] ",
};
export const settings = {
  language: localStorage.language ?? (navigator.language.startsWith("zh") ? "zh" : "en"),
};

// Translates English text into the chosen language. Text without a translation stays as it is.
export function t(text) {
  return settings.language === "zh" && Object.hasOwn(ZH, text) ? ZH[text] : text;
}
