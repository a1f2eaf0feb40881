//go:build integration

package html_test

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

type params = map[string]any

// browser is one test's tab.
type browser struct {
	*chromium
	t       testing.TB
	session string
	loaded  bool
}

type message struct {
	ID      int            `json:"id"`
	Session string         `json:"sessionId"`
	Method  string         `json:"method"`
	Params  jsontext.Value `json:"params"`
	Result  jsontext.Value `json:"result"`
	Error   jsontext.Value `json:"error"`
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newBrowser opens a tab. Any script error, broken policy or request beyond a file fails the test.
func newBrowser(t testing.TB) *browser {
	t.Helper()
	b := &browser{chromium: sharedChromium(t), t: t}
	var tab struct {
		Target  string `json:"targetId"`
		Session string `json:"sessionId"`
	}
	must(t, json.Unmarshal(b.call("Target.createTarget", params{"url": "about:blank"}), &tab))
	must(t, json.Unmarshal(b.call("Target.attachToTarget", params{"targetId": tab.Target, "flatten": true}), &tab))
	b.session = tab.Session
	t.Cleanup(func() {
		b.session = ""
		b.call("Target.closeTarget", params{"targetId": tab.Target})
	})
	for _, domain := range []string{"Page", "Runtime", "Log", "Network"} {
		b.call(domain+".enable", nil)
	}
	b.resize(1440, 900)
	return b
}

// resize gives the tab a screen of some size. A small one is a phone's.
func (b *browser) resize(width, height int) {
	b.t.Helper()
	b.call("Emulation.setDeviceMetricsOverride", params{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": min(width, height) < 500})
}

func (b *browser) receive() (m message) {
	b.t.Helper()
	must(b.t, b.replies.SetReadDeadline(time.Now().Add(time.Minute)))
	text, err := b.reader.ReadBytes(0)
	must(b.t, err)
	must(b.t, json.Unmarshal(text[:len(text)-1], &m))
	if m.Session != b.session {
		return message{} // from the browser itself, or a tab that is closing
	}
	switch m.Method {
	case "Page.loadEventFired":
		b.loaded = true
	case "Runtime.exceptionThrown", "Log.entryAdded":
		b.t.Errorf("%s: %s", m.Method, m.Params)
	case "Network.requestWillBeSent":
		if !strings.Contains(string(m.Params), `"request":{"url":"file:`) {
			b.t.Errorf("the page made a request: %s", m.Params)
		}
	}
	return m
}

func (b *browser) call(method string, with params) jsontext.Value {
	b.t.Helper()
	b.lastID++
	request := params{"id": b.lastID, "method": method, "params": with}
	if b.session != "" {
		request["sessionId"] = b.session
	}
	text, err := json.Marshal(request)
	must(b.t, err)
	_, err = b.commands.Write(append(text, 0))
	must(b.t, err)
	for {
		if m := b.receive(); m.Error != nil {
			b.t.Fatalf("%s: %s", method, m.Error)
		} else if m.ID == b.lastID {
			return m.Result
		}
	}
}

// open shows a page from a file of its own, and waits until it is painted.
func (b *browser) open(html, fragment string) {
	b.t.Helper()
	path := filepath.Join(b.t.TempDir(), "page.html")
	must(b.t, os.WriteFile(path, []byte(html), 0o600))
	b.loaded = false
	b.call("Page.navigate", params{"url": "file://" + path + fragment})
	for !b.loaded {
		b.receive()
	}
	b.do("")
}

// eval gives the value of a script's expression, as text.
func (b *browser) eval(expression string) string {
	b.t.Helper()
	var reply struct {
		Result struct {
			Value string `json:"value"`
		} `json:"result"`
		Exception jsontext.Value `json:"exceptionDetails"`
	}
	must(b.t, json.Unmarshal(b.call("Runtime.evaluate", params{"expression": "(async () => String(await (" + expression + ")))()", "awaitPromise": true}), &reply))
	if reply.Exception != nil {
		b.t.Fatalf("%s: %s", expression, reply.Exception)
	}
	return reply.Result.Value
}

// do runs a statement, and waits for the frame that shows it.
func (b *browser) do(statement string) {
	b.t.Helper()
	b.eval("new Promise((done) => { " + statement + "; requestAnimationFrame(() => setTimeout(done)) })")
}

func (b *browser) click(selector string) {
	b.t.Helper()
	b.do("document.querySelector(`" + selector + "`).click()")
}

// quote makes a string of the script from some text.
func (b *browser) quote(text string) string {
	b.t.Helper()
	quoted, err := json.Marshal(text)
	must(b.t, err)
	return string(quoted)
}

// follow changes the link's fragment. The page has followed it on return.
func (b *browser) follow(fragment string) {
	b.t.Helper()
	b.eval(`(history.replaceState(null, "", ` + b.quote(fragment) + `), dispatchEvent(new Event("hashchange")))`)
}

// find puts text in the search box, and gives the names on the cards that are drawn, in order and with spaces between them.
func (b *browser) find(text string) string {
	b.t.Helper()
	return b.eval(`{box: document.querySelector("#find"), run() {
		this.box.value = ` + b.quote(text) + `;
		this.box.dispatchEvent(new Event("input"));
		return [...document.querySelectorAll(".card h3")].map((name) => name.textContent).sort().join(" ");
	}}.run()`)
}

// press presses keys, given by their names in the DOM.
func (b *browser) press(keys ...string) {
	b.t.Helper()
	for _, key := range keys {
		event := params{"type": "keyDown", "key": key, "windowsVirtualKeyCode": map[string]int{"Tab": 9, "Enter": 13, "Escape": 27, "ArrowDown": 40}[key]}
		if len(key) == 1 {
			event["text"] = key
		} else if key == "Enter" {
			event["text"] = "\r"
		}
		b.call("Input.dispatchKeyEvent", event)
		b.call("Input.dispatchKeyEvent", params{"type": "keyUp", "key": key})
	}
}

// texts gives the words of each visible element that a selector matches, with | between elements.
func (b *browser) texts(selector string) string {
	b.t.Helper()
	return b.eval("[...document.querySelectorAll(`" + selector + "`)].filter((e) => e.checkVisibility())" +
		`.map((e) => e.innerText.trim().replace(/\s+/g, " ")).join("|")`)
}

func (b *browser) want(selector, want string) {
	b.t.Helper()
	if got := b.texts(selector); got != want {
		b.t.Errorf("%s shows\n%q, want\n%q", selector, got, want)
	}
}

// wantOnScreen checks that the first element of each selector can be read without scrolling: it is there, whole, and under nothing else.
func (b *browser) wantOnScreen(selectors ...string) {
	b.t.Helper()
	for _, selector := range selectors {
		if got := b.eval(`[document.querySelector(` + b.quote(selector) + `)].map((e) => {
			if (!e?.checkVisibility()) return "not shown";
			const box = e.getBoundingClientRect(), first = e.getClientRects()[0];
			if (box.top < 0 || box.left < 0 || box.bottom > innerHeight || box.right > innerWidth) return "at " + JSON.stringify(box);
			return e.contains(document.elementFromPoint(first.left + first.width / 2, first.top + first.height / 2)) ? "" : "covered";
		})`); got != "" {
			b.t.Errorf("with %s, %s is %s", b.eval("location.hash"), selector, got)
		}
	}
}
