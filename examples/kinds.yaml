app: club
kinds:
  - {key: reset, label: Password reset, required: [email], urgent: true, template: reset.md}
  - {key: invoice, label: Invoice, required: [email], template: invoice.md, keep_content: true}
  - {key: invitation, label: Invitation, required: [email], template: invitation.md}
  - {key: comment, label: Comments, recommended: [email], template: comment.md}
