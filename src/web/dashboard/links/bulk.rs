//! The actions that the list of links applies to all the selected links.

use super::view::LinkView;
use crate::{
    error::Error,
    links::LinkInput,
    model::LinkHandle,
    support::json::AtMost,
    web::dashboard::{
        access::{Member, WorkspaceMember},
        shell::Confirmation,
        ui::{flash::Flash, response::PageResult, text},
    },
};

/// The value and the label of each choice of the field `action`.
pub const ACTIONS: [(&str, &str); 5] = [
    ("tag", "Add tags"),
    ("untag", "Remove tags"),
    ("pause", "Disable"),
    ("resume", "Enable"),
    ("delete", "Delete"),
];

#[derive(Clone, Copy)]
enum Action {
    AddTags,
    RemoveTags,
    Disable,
    Enable,
    Delete,
}

impl Action {
    fn parse(value: &str) -> Result<Self, Error> {
        match value {
            "tag" => Ok(Self::AddTags),
            "untag" => Ok(Self::RemoveTags),
            "pause" => Ok(Self::Disable),
            "resume" => Ok(Self::Enable),
            "delete" => Ok(Self::Delete),
            _ => Err(Error::invalid("action", "choose what to do with the selected links")),
        }
    }

    fn flash(self, link_count: u64) -> Flash {
        match self {
            Self::AddTags => Flash::LinksTagged(link_count),
            Self::RemoveTags => Flash::LinksUntagged(link_count),
            Self::Disable => Flash::LinksDisabled(link_count),
            Self::Enable => Flash::LinksEnabled(link_count),
            Self::Delete => Flash::LinksDeleted(link_count),
        }
    }
}

/// Asks before a deletion, and names each selected link that still exists.
pub async fn ask_to_delete(
    request: &WorkspaceMember<Member>,
    handles: &[LinkHandle],
    cancel_path: &str,
) -> PageResult {
    let mut items = Vec::new();
    for handle in handles {
        let view = match request.state.links.search.get(request.workspace.id, *handle).await {
            Err(Error::NoSuchLink) => continue,
            result => LinkView::new(result?, request),
        };
        items.push(match view.settings.title {
            Some(title) => format!("{} ({title})", view.label),
            None => view.label,
        });
    }
    if items.is_empty() {
        return Err(Error::NoSuchLink);
    }
    let links = text::count(items.len() as u64, "link");
    request.ask_to_confirm(&Confirmation {
        question: format!("Delete {links}?"),
        items,
        consequence: "A deleted link stops working wherever it was shared or printed. This cannot be undone.",
        button: &format!("Delete {links}"),
        cancel_path,
    })
}

/// Applies the form's action to each link. If one link rejects the change, the others are still changed.
pub async fn apply(request: &WorkspaceMember<Member>, handles: &[LinkHandle]) -> Result<Flash, Error> {
    let action = Action::parse(request.form.get("action"))?;
    let mut changed_count = 0;
    let mut last_error = None;
    for handle in handles {
        match apply_to_link(request, action, *handle).await {
            Ok(()) => changed_count += 1,
            Err(Error::NoSuchLink) => {}
            Err(error @ Error::Store(_)) => return Err(error),
            Err(Error::Invalid { field, reason }) if field.starts_with("tags") => {
                last_error = Some(Error::invalid("new_tag", reason));
            }
            Err(error) => last_error = Some(error),
        }
    }
    last_error.map_or(Ok(action.flash(changed_count)), Err)
}

async fn apply_to_link(
    request: &WorkspaceMember<Member>,
    action: Action,
    handle: LinkHandle,
) -> Result<(), Error> {
    let links = &request.state.links;
    let input = match action {
        Action::Delete => return links.editor.delete(&request.write_context(), handle).await,
        Action::Disable => LinkInput { enabled: Some(Some(false)), ..LinkInput::default() },
        Action::Enable => LinkInput { enabled: Some(Some(true)), ..LinkInput::default() },
        Action::AddTags | Action::RemoveTags => {
            let typed_tags: Vec<_> = request.form.comma_separated("new_tag").map(str::to_owned).collect();
            if typed_tags.is_empty() {
                return Err(Error::invalid("new_tag", "enter at least one tag"));
            }
            let mut tags = links.search.get(request.workspace.id, handle).await?.settings().tags;
            tags.retain(|tag| !typed_tags.contains(tag));
            if matches!(action, Action::AddTags) {
                tags.extend(typed_tags);
            } else {
                // A tag that was set through the API can contain a comma.
                tags.retain(|tag| tag != request.form.get("new_tag"));
            }
            LinkInput { tags: Some(Some(AtMost::new("tags", tags)?)), ..LinkInput::default() }
        }
    };
    links.editor.update(&request.write_context(), handle, &input).await?;
    Ok(())
}
