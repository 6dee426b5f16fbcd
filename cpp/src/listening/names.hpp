// Matches the spellings of labels and speaker names, by one rule for every interface.
//
// Two names are equivalent if they differ only in letter case, white space, character width, kana
// script, or Unicode composition (of Latin, Greek, Cyrillic, kana and Hangul).
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace yeanay::listening {

using Names = std::span<const std::string>;

bool are_names_equivalent(std::string_view name, std::string_view other);

/// Returns `name` if it is in `existing`, else the first equivalent name there, else `name` with
/// its white space normalised.
std::string resolve_name(std::string_view name, Names existing);

/// Returns resolve_name(label, existing). Throws an Error if `label` is invalid or reserved.
std::string resolve_label(std::string_view label, Names existing);

/// Throws an Error if `label` is not in `existing`, but is one typing error away from a label
/// there.
void reject_near_miss(const std::string& label, Names existing);

}  // namespace yeanay::listening
