reply: Yes
