#include "reading.h"

namespace gpuscope::nvml {
namespace {

double NumberIn(const FieldValue& field) {
  switch (field.value_type) {
    case kValueDouble:
      return field.value.as_double;
    case kValueUnsignedInt:
      return field.value.as_unsigned;
    case kValueUnsignedLong:
      return static_cast<double>(field.value.as_unsigned_long);
    case kValueUnsignedLongLong:
      return static_cast<double>(field.value.as_unsigned_long_long);
    case kValueSignedLongLong:
      return static_cast<double>(field.value.as_long_long);
    case kValueSignedInt:
      return field.value.as_int;
    default:
      return kUnknown;
  }
}

}  // namespace

Reading ReadField(const Functions& functions, DeviceHandle handle, unsigned field_id) {
  FieldValue field{};
  field.field_id = field_id;
  field.value_type = ~0U;
  const Code code = Call(functions.nvmlDeviceGetFieldValues, handle, 1, &field);
  return {code != kSuccess ? code : field.nvml_return, NumberIn(field)};
}

}  // namespace gpuscope::nvml
