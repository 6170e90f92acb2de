// Moves the token from the address into session storage.
// It comes in the address's fragment, which is never sent to a server.
export function takeToken() {
  const given = location.hash.match(/^#token=(.*)/);
  if (!given) return;
  sessionStorage.token = decodeURIComponent(given[1]);
  history.replaceState(null, "", "#/");
}

function authorization() {
  return sessionStorage.token ? { Authorization: `Bearer ${sessionStorage.token}` } : {};
}

export async function call(path, body) {
  const options = body && { method: "POST", body: JSON.stringify(body) };
  const headers = { ...authorization(), "Content-Type": "application/json" };
  const response = await fetch(`/api/v1${path}`, { ...options, headers });
  const answer = await response.json();
  if (!answer.success) throw Object.assign(new Error(answer.error), { status: response.status });
  return answer.data;
}

let hideTimer;
export function notify(error) {
  const notice = document.getElementById("notice");
  Object.assign(notice, { textContent: error.message, hidden: false });
  clearTimeout(hideTimer);
  hideTimer = setTimeout(() => (notice.hidden = true), 8000);
}

// Passes each server-sent event to `onEvent`, and reconnects until `signal` aborts.
// It streams with fetch, because EventSource cannot send a header.
export async function follow(path, signal, onEvent, onLink = () => {}) {
  let lastEventId;
  while (!signal.aborted) {
    try {
      const headers = authorization();
      if (lastEventId) headers["Last-Event-ID"] = lastEventId;
      const response = await fetch(`/api/v1${path}`, { signal, headers });
      if (!response.ok) throw new Error(response.statusText);
      onLink(true);
      const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
      let buffer = "";
      while (true) {
        const chunk = await reader.read();
        if (chunk.done) break;
        const frames = (buffer + chunk.value).split("\n\n");
        buffer = frames.pop();
        for (const frame of frames) {
          lastEventId = frame.match(/^id: (.*)/m)?.[1] ?? lastEventId;
          const data = frame.match(/^data: (.*)/m);
          if (data) onEvent(JSON.parse(data[1]));
        }
      }
    } catch {
      // The server is away, or we have left this view.
    }
    onLink(false);
    await new Promise((resolve) => setTimeout(resolve, 1500));
  }
}
