"""GitHub, Gitea and Forgejo, through their REST APIs."""
