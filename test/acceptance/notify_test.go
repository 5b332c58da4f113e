package acceptance

import (
	"encoding/json"
	"fmt"
	"io"
	"mime/quotedprintable"
	"net"
	"net/http"
	"net/http/httptest"
	"net/textproto"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/slurm-tfe/slurm-tfe/test/lab"
	"github.com/slurm-tfe/slurm-tfe/test/need"
	"github.com/slurm-tfe/slurm-tfe/test/workspace"
)

const webhookKey = "NotARealKeyButTreatedAsOne"

// An inbox is the messages that a receiver has accepted.
type inbox struct {
	refuse   atomic.Bool
	mu       sync.Mutex
	messages []string
}

func (i *inbox) add(message string) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.messages = append(i.messages, message)
}

func (i *inbox) all() []string {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.messages
}

// received checks that the inbox has one message for each pattern, and no other.
func (c *cluster) received(i *inbox, patterns ...string) {
	c.t.Helper()
	messages := i.all()
	if len(messages) != len(patterns) {
		c.t.Fatalf("the messages are %q, want %q", messages, patterns)
	}
	for n, pattern := range patterns {
		matches(c.t, "the message", messages[n], "(?s)"+pattern)
		c.noSecrets("a message", messages[n])
	}
}

// webhook sets notify_url to a server on loopback, which calls beforeAnswer with each request.
func (c *cluster) webhook(beforeAnswer func(*http.Request)) *inbox {
	i := &inbox{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var payload struct{ Text string }
		body, _ := io.ReadAll(r.Body)
		if json.Unmarshal(body, &payload) != nil || r.Header.Get("Content-Type") != "application/json" ||
			r.Header.Get("Authorization") != "" || r.URL.Path != "/hooks/"+webhookKey {
			c.t.Errorf("the webhook got %+v: %s", r, body)
		}
		beforeAnswer(r)
		if i.refuse.Load() {
			http.Error(w, "no route to "+r.URL.Path, http.StatusBadGateway)
			return
		}
		i.add(payload.Text)
	}))
	c.t.Cleanup(func() {
		server.Close()
		written := c.Log() + c.ReadFile("state/slurm-tfe/notified.json") + c.ReadFile("state/slurm-tfe/journal.json")
		if strings.Contains(written, webhookKey) {
			c.t.Error("the webhook's key is in the log or the state folder")
		}
	})
	line := "SLURM_TFE_NOTIFY_URL=" + server.URL + "/hooks/" + webhookKey + "\n"
	c.must(c.WriteFile("etc/env.secrets", c.ReadFile("etc/env.secrets")+line))
	c.must(os.Chmod(c.Path("etc/env.secrets"), 0o600))
	return i
}

func atOnce(*http.Request) {}

// mailbox returns an SMTP server's inbox, and a way to run commands that send mail to
// it with msmtp. notify_email is in their environment alone, beside the PATH to that
// sendmail, so that nothing in the lab can use the machine's own.
func (c *cluster) mailbox() (*inbox, func(line string) result) {
	need.Programs(c.t, "msmtp")
	msmtp, err := lab.Find("msmtp")
	c.must(err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	c.must(err)
	c.t.Cleanup(func() { _ = listener.Close() })
	i := &inbox{}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			i.serveSMTP(textproto.NewConn(conn))
		}
	}()
	c.must(os.Mkdir(c.Path("mail"), 0o755))
	script := fmt.Sprintf("#!/bin/sh\nexec %s --host=127.0.0.1 --port=%d --from=slurm@lab.invalid \"$@\"\n",
		msmtp, listener.Addr().(*net.TCPAddr).Port)
	c.must(c.WriteFile("mail/sendmail", script))
	c.must(os.Chmod(c.Path("mail/sendmail"), 0o755))
	return i, func(line string) result {
		words := strings.Fields(line)
		cmd := c.Command(c.t.Context(), words[0], words[1:]...)
		cmd.Env = append(cmd.Env, "PATH="+c.Path("mail"), "SLURM_TFE_NOTIFY_EMAIL=a@lab.invalid,b@lab.invalid")
		return c.runCommand(cmd).lacks(webhookKey)
	}
}

func (i *inbox) serveSMTP(conn *textproto.Conn) {
	defer conn.Close()
	var envelope strings.Builder
	for reply := "220 lab"; conn.PrintfLine("%s", reply) == nil; {
		line, err := conn.ReadLine()
		reply = "250 ok"
		switch {
		case err != nil:
			return
		case i.refuse.Load():
			reply = "451 the queue is full"
		case strings.HasPrefix(line, "RCPT"):
			envelope.WriteString(line + "\n")
		case line == "DATA":
			_ = conn.PrintfLine("354 go on")
			data, _ := conn.ReadDotBytes()
			header, body, _ := strings.Cut(string(data), "\n\n")
			decoded, _ := io.ReadAll(quotedprintable.NewReader(strings.NewReader(body)))
			i.add(envelope.String() + header + "\n\n" + string(decoded))
		}
	}
}

func (c *cluster) acceptToken(token string) {
	c.ws.Edit(func(s *workspace.Settings) { s.Token = token })
}

func TestTheFirstReconcileReportsAnExpiredTokenOnAnIdleCluster(t *testing.T) {
	c := start(t, lab.Options{})
	chat := c.webhook(atOnce)
	mail, run := c.mailbox()
	run("slurm-tfe reconcile").exits(0)
	c.acceptToken("the-new-token")
	run("slurm-tfe reconcile --dry-run").exits(1)
	c.received(chat)

	const problem = `Problem on lab: scaling has stopped.*rejected the token \(401\).*Next: .*slurm-tfe doctor`
	for range 3 {
		run("slurm-tfe reconcile").exits(1, "rejected the token")
		c.received(mail, `RCPT TO:<a@lab.invalid>\nRCPT TO:<b@lab.invalid>.*^Subject: \[slurm-tfe\] `+problem)
	}
	c.acceptToken(workspace.Token)
	for range 2 {
		run("slurm-tfe reconcile").exits(0)
		c.received(mail, problem, "Ended on lab")
		c.received(chat, problem, "Ended on lab")
	}
}

func TestAMessageThatIsRefusedShowsInDoctorAndIsTriedAgain(t *testing.T) {
	c := start(t, lab.Options{})
	chat := c.webhook(atOnce)
	mail, run := c.mailbox()
	chat.refuse.Store(true)
	mail.refuse.Store(true)
	c.acceptToken("the-new-token")
	run("slurm-tfe reconcile").exits(1)
	run("slurm-tfe doctor").exits(1, `^warn +notify +a message for notify_url has been waiting.*\n.*answered 502`,
		"the queue is full")
	chat.refuse.Store(false)
	mail.refuse.Store(false)
	run("slurm-tfe reconcile").exits(1)
	c.received(chat, "Problem on lab")
	c.received(mail, "Problem on lab")
	run("slurm-tfe doctor").lacks("has been waiting")
}

func TestDoctorSendsATestOnlyWhenAsked(t *testing.T) {
	c := start(t, lab.Options{})
	c.run("slurm-tfe doctor --notify --verbose").exits(1, "^advice +notify +nobody is told",
		"^fail +notify test +there is nobody")
	chat := c.webhook(atOnce)
	c.run("slurm-tfe doctor --verbose").exits(0, `^notify_url +\[redacted\]`, "^ok +notify ")
	mail, run := c.mailbox()
	run("slurm-tfe doctor --notify").exits(0, "^ok +notify test +sendmail accepted",
		"^ok +notify test +the webhook accepted", "^warn +notify +notify_email is set only for this command")
	c.received(chat, "Test from lab")
	c.received(mail, "Test from lab")

	chat.refuse.Store(true)
	c.must(os.Chmod(c.Path("etc/env.secrets"), 0o644))
	run("slurm-tfe doctor --notify --json").exits(1, "the webhook answered 502", "any user can read notify_url")
}

func TestTheFollowerScalesWhileAReceiverHangs(t *testing.T) {
	c := start(t, lab.Options{})
	var calls atomic.Int32
	answer := make(chan struct{})
	chat := c.webhook(func(r *http.Request) {
		calls.Add(1)
		select {
		case <-answer:
		case <-t.Context().Done():
		case <-r.Context().Done():
			t.Error("reconcile gave the receiver up before the follower had done its work")
		}
	})
	c.bringUp("node1")
	c.acceptToken("the-new-token")
	c.run("slurm-tfe-suspend node1")
	timer := c.Command(t.Context(), "slurm-tfe", "reconcile")
	c.must(timer.Start())
	c.await("reconcile calls the webhook", func() bool { return calls.Load() > 0 })
	c.acceptToken(workspace.Token)
	c.awaitVMs()
	close(answer)
	_ = timer.Wait() // it fails for the token
	c.settled()
	c.run("slurm-tfe reconcile").exits(0)
	c.received(chat, "Problem on lab.*rejected the token", "Ended on lab")
}

func TestAFullDiskRepeatsNoMessage(t *testing.T) {
	need.Root(t)
	c := start(t, lab.Options{})
	disk := c.Path("disk")
	c.must(os.Mkdir(disk, 0o755))
	c.must(syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=256k"))
	t.Cleanup(func() { _ = syscall.Unmount(disk, syscall.MNT_DETACH) })
	c.must(c.Configure(settings{"state_dir": disk + "/slurm-tfe"}))
	chat := c.webhook(atOnce)
	c.run("slurm-tfe reconcile").exits(0)
	if os.WriteFile(disk+"/filler", make([]byte, 1<<20), 0o644) == nil {
		t.Fatal("the disk is not full")
	}
	c.acceptToken("the-new-token")
	for range 3 {
		c.run("slurm-tfe reconcile").exits(1)
		c.received(chat, "cannot keep its state.*no space left", "Problem on lab.*rejected the token")
	}
}
