package notify

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"mime"
	"mime/quotedprintable"
	"os"
	"os/exec"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/slurm-tfe/slurm-tfe/internal/child"
	"github.com/slurm-tfe/slurm-tfe/internal/fault"
)

// AllowSendmail says how to let the timer's service use a sendmail that is setuid
// or setgid, as those of Postfix and Exim are.
const AllowSendmail = "run install -D -m 644 /usr/share/slurm-tfe/sendmail.conf " +
	"/etc/systemd/system/slurm-tfe-reconcile.service.d/sendmail.conf, then systemctl daemon-reload"

// FindSendmail returns the path of the sendmail program. Slurm gives a hook no PATH.
func FindSendmail() (string, error) {
	for _, name := range []string{"sendmail", "/usr/sbin/sendmail", "/usr/lib/sendmail"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", fault.New(fault.Settings, "there is no sendmail program on PATH or in /usr/sbin").
		WithNext("install one, such as that of postfix or msmtp")
}

type mailer struct{ to []string }

func (r mailer) send(ctx context.Context, m message) error {
	program, err := FindSendmail()
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, program, append([]string{"-i", "--"}, r.to...)...)
	cmd.Stdin, cmd.Dir = bytes.NewReader(r.format(m, time.Now())), "/"
	cmd.Env = []string{"PATH=" + cmp.Or(os.Getenv("PATH"), "/usr/sbin:/usr/bin:/sbin:/bin")} // ours can hold the token
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &output, &output, time.Second
	err = child.Run(cmd)
	if cmd.ProcessState != nil && cmd.ProcessState.Success() { // even if it left a child to deliver the mail
		return nil
	}
	cause := fault.New(fault.Outage, "%s failed: %v", program, err).
		WithNext("look in the mail log; slurm-tfe doctor --notify sends a test")
	if ctx.Err() != nil {
		cause.Text = program + " did not finish in time"
	}
	if output.Len() > 0 {
		cause.Text += ": " + output.String()
	}
	if confined, _ := unix.PrctlRetInt(unix.PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0); confined == 1 {
		return cause.WithNext("if the sandbox of the timer's service is in the way, %s", AllowSendmail)
	}
	return cause
}

// format leaves the sender to sendmail, which knows the site's domain.
func (r mailer) format(m message, now time.Time) []byte {
	var mail bytes.Buffer
	fmt.Fprintf(&mail, "To: %s\nSubject: %s\nDate: %s\n",
		strings.Join(r.to, ",\n "), mime.QEncoding.Encode("utf-8", m.subject), now.Format(time.RFC1123Z))
	mail.WriteString("Auto-Submitted: auto-generated\nMIME-Version: 1.0\nContent-Type: text/plain; charset=utf-8\n" +
		"Content-Transfer-Encoding: quoted-printable\n\n")
	body := quotedprintable.NewWriter(&mail)
	fmt.Fprintln(body, strings.Join(m.lines, "\n"))
	_ = body.Close() // a buffer takes everything
	return bytes.ReplaceAll(mail.Bytes(), []byte("\r\n"), []byte("\n"))
}
