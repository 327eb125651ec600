package compose

import (
	"html"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"notifyctl/channels"
)

var (
	// cidImage matches a tag up to its cid:, and then the name in any sort of quotes. Text cannot match, since its < is escaped.
	cidImage = regexp.MustCompile(`(?i)(<[^<>]*\s(?:src|background)\s*=\s*)(?:"cid:([^"]*)"|'cid:([^']*)'|cid:([^\s>]+))`)
	// plainID matches a name that a Content-ID can hold as it is.
	plainID = regexp.MustCompile(`^[-\w.]{1,100}$`)
)

// showInPlace gives a ContentID to each attachment that the HTML names in a cid: image.
func showInPlace(mail *channels.Mail) {
	if len(mail.Attachments) == 0 || !strings.Contains(strings.ToLower(mail.HTML), "cid:") {
		return
	}
	mail.HTML = cidImage.ReplaceAllStringFunc(mail.HTML, func(found string) string {
		parts := cidImage.FindStringSubmatch(found)
		written := html.UnescapeString(parts[2] + parts[3] + parts[4])
		decoded, _ := url.PathUnescape(written)
		at := slices.IndexFunc(mail.Attachments, func(file channels.Attachment) bool { return file.Name == written || file.Name == decoded })
		if at < 0 {
			return found
		}
		file := &mail.Attachments[at]
		file.ContentID = file.Name
		if !plainID.MatchString(file.Name) {
			file.ContentID = "file@" + strconv.Itoa(at+1)
		}
		return parts[1] + `"cid:` + file.ContentID + `"`
	})
}
