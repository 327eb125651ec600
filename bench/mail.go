package main

import (
	"fmt"
	"hash/crc32"
	"strings"
)

const (
	senderAddress = "hello@club.example"
	sender        = "The Club <" + senderAddress + ">"
	subject       = "News from the workshop"
	// readyMadeBytes is about what the letter comes to, with both parts and its headers.
	readyMadeBytes = 6800
)

func address(n int) string {
	return fmt.Sprintf("%08x.%d@example.org", crc32.ChecksumIEEE(fmt.Append(nil, n)), n)
}

func memberName(n int) string { return fmt.Sprint("Member ", n) }

// markdown is the 2 KB letter.
func markdown(name string) string {
	section := `## What changes this month

The wood shop gets **new extraction**, so the big saw is out of use for two weeks. Please book the
small one through [the calendar](https://club.example/calendar) and leave it as you found it. The
evening courses go on as planned, and there is still room on most of them if you sign up soon.

- Monday: sharpening, for beginners
- Thursday: *open evening*, bring a friend
- Saturday: repairs for the neighbourhood, from ten until the work is done

`
	return "Hello " + name + ",\n\n" + strings.Repeat(section, 4) + "See you there,\n\nThe board\n"
}

func readyMadeMail() []byte {
	mail := "From: " + sender + "\r\nTo: member@example.org\r\nSubject: " + subject + "\r\n\r\n"
	for len(mail) < readyMadeBytes {
		mail += strings.Repeat("workshop ", 8) + "\r\n"
	}
	return []byte(mail)
}
