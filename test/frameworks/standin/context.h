// Each thread's current card, and the process's primary context on each.
#pragma once

#include "api.h"

namespace standin {

constexpr int kMaxCards = 64;

bool IsVisible(int ordinal);
int CurrentCard();

// Makes the context unless it exists. That takes memory, so it fails on a full card.
Status EnsureContext(int ordinal);

}  // namespace standin
