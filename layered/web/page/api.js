// The token comes in the address's fragment, which is never sent to a server, and is taken out of it.
export function takeToken() {
  const given = location.hash.match(/^#token=(.*)/);
  if (!given) return;
  sessionStorage.token = decodeURIComponent(given[1]);
  history.replaceState(null, "", "#/");
}

const headers = () => (sessionStorage.token ? { Authorization: `Bearer ${sessionStorage.token}` } : {});

export async function call(path, body) {
  const options = body && { method: "POST", body: JSON.stringify(body) };
  const response = await fetch(`/api/v1${path}`, { ...options, headers: { ...headers(), "Content-Type": "application/json" } });
  const answer = await response.json();
  if (!answer.success) throw Object.assign(new Error(answer.error), { status: response.status });
  return answer.data;
}

let timer;
export function notify(error) {
  const notice = document.getElementById("notice");
  Object.assign(notice, { textContent: error.message, hidden: false });
  clearTimeout(timer);
  timer = setTimeout(() => (notice.hidden = true), 8000);
}

// EventSource cannot send a header, so this streams with fetch, and reconnects by itself.
export async function follow(path, signal, onEvent, onLink = () => {}) {
  let last;
  while (!signal.aborted) {
    try {
      const response = await fetch(`/api/v1${path}`, { signal, headers: { ...headers(), ...(last && { "Last-Event-ID": last }) } });
      if (!response.ok) throw new Error(response.statusText);
      onLink(true);
      const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
      for (let buffer = "", chunk; !(chunk = await reader.read()).done; ) {
        const frames = (buffer + chunk.value).split("\n\n");
        buffer = frames.pop();
        for (const frame of frames) {
          last = frame.match(/^id: (.*)/m)?.[1] ?? last;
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
