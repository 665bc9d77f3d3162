//! Standard objects, and the first three characters of their records' IDs.

/// Sorted by prefix.
const OBJECTS: &[(&str, &str)] = &[
    ("001", "Account"),
    ("002", "Note"),
    ("003", "Contact"),
    ("005", "User"),
    ("006", "Opportunity"),
    ("00D", "Organization"),
    ("00E", "UserRole"),
    ("00G", "Group"),
    ("00I", "Partner"),
    ("00J", "OpportunityCompetitor"),
    ("00K", "OpportunityContactRole"),
    ("00P", "Attachment"),
    ("00Q", "Lead"),
    ("00T", "Task"),
    ("00U", "Event"),
    ("00X", "EmailTemplate"),
    ("00a", "CaseComment"),
    ("00e", "Profile"),
    ("00k", "OpportunityLineItem"),
    ("00l", "Folder"),
    ("00o", "OpportunityLineItemSchedule"),
    ("00q", "OpportunityTeamMember"),
    ("00r", "AccountShare"),
    ("00t", "OpportunityShare"),
    ("00v", "CampaignMember"),
    ("010", "CaseSolution"),
    ("011", "GroupMember"),
    ("012", "RecordType"),
    ("015", "Document"),
    ("01M", "AccountTeamMember"),
    ("01Y", "CampaignMemberStatus"),
    ("01n", "CaseShare"),
    ("01o", "LeadShare"),
    ("01s", "Pricebook2"),
    ("01t", "Product2"),
    ("01u", "PricebookEntry"),
    ("02Z", "AccountContactRole"),
    ("02a", "ContractContactRole"),
    ("02i", "Asset"),
    ("02s", "EmailMessage"),
    ("03j", "CaseContactRole"),
    ("03s", "ContactShare"),
    ("051", "UserPackageLicense"),
    ("068", "ContentVersion"),
    ("069", "ContentDocument"),
    ("06A", "ContentDocumentLink"),
    ("07k", "AccountContactRelation"),
    ("087", "Idea"),
    ("08p", "ServiceAppointment"),
    ("08q", "WorkType"),
    ("0D5", "FeedItem"),
    ("0D7", "FeedComment"),
    ("0Hh", "ServiceTerritory"),
    ("0Hn", "ServiceResource"),
    ("0MI", "Territory2"),
    ("0PK", "Individual"),
    ("0PS", "PermissionSet"),
    ("0Pa", "PermissionSetAssignment"),
    ("0Q0", "Quote"),
    ("0QL", "QuoteLineItem"),
    ("0WO", "WorkOrder"),
    ("0Yw", "UserLogin"),
    ("0gq", "WorkPlan"),
    ("0hF", "WorkStep"),
    ("131", "Location"),
    ("1WL", "WorkOrderLineItem"),
    ("500", "Case"),
    ("501", "Solution"),
    ("550", "Entitlement"),
    ("701", "Campaign"),
    ("800", "Contract"),
    ("801", "Order"),
    ("802", "OrderItem"),
    ("810", "ServiceContract"),
    ("811", "ContractLineItem"),
];

/// `prefix` is case-sensitive. Custom objects' prefixes differ from org to org, so they have no answer.
pub fn object_of_prefix(prefix: &str) -> Option<&'static str> {
    OBJECTS.binary_search_by_key(&prefix, |(prefix, _)| prefix).ok().map(|index| OBJECTS[index].1)
}

/// A standard object's name as Salesforce spells it, from any letter case.
pub fn standard_object(name: &str) -> Option<&'static str> {
    OBJECTS.iter().map(|(_, object)| *object).find(|object| object.eq_ignore_ascii_case(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn letter_case_tells_objects_apart() {
        let objects = ["00Q", "00q", "a0T", ""].map(object_of_prefix);
        assert_eq!(objects, [Some("Lead"), Some("OpportunityTeamMember"), None, None]);
        assert!(OBJECTS.is_sorted());
    }
}
