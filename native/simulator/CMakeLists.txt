add_library(gpuscope_nvml_simulator MODULE
  call.cpp
  card_memory.cpp
  card_work.cpp
  control.cpp
  event_calls.cpp
  host_calls.cpp
  identity_calls.cpp
  machine.cpp
  mig_calls.cpp
  node_bridge.cpp
  platform_linux.cpp
  platform_windows.cpp
  process_calls.cpp
  sensor_calls.cpp
  timeline.cpp
  visible_cards.cpp
  world.cpp)
target_compile_features(gpuscope_nvml_simulator PRIVATE cxx_std_17)
set_target_properties(gpuscope_nvml_simulator PROPERTIES PREFIX "" CXX_VISIBILITY_PRESET hidden)

if(NOT WIN32)
  find_package(Threads REQUIRED)
  target_link_libraries(gpuscope_nvml_simulator PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  # nodelete: Node unloads a worker's addons while other threads may still be calling.
  target_link_options(gpuscope_nvml_simulator PRIVATE
    "LINKER:-z,nodelete" "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
endif()
